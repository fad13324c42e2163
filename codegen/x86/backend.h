#pragma once

#include "tirc/codegen/backend.h"

namespace tirc::x86 {

const Backend& backend();

// The backend's parts, a file each.
std::unique_ptr<Instructions> makeInstructions(Builder& builder);
std::unique_ptr<Runtime> makeRuntime(Builder& builder, Destination destination);
/// For AVX-512; null unless `expr` has the form that table_lookup.cpp describes.
Value lookUpInTable(const Expr& expr, Callback<Value(const Expr&)> emit);
void shareTileAddresses(Builder& builder);
void scalarizeSingleLaneStores(Builder& builder);
std::unique_ptr<Kernel> loadIntoProcess(const Function& function, const Target& target);

inline constexpr const char* kOpenMpLibrary = "libgomp.so.1";
/// The id of the process in which OpenMP's threads, if it has any yet, are alive.
inline constexpr const char* kPoolOwnerSymbol = "tirc.pool_owner";
/// `void()`: frees the scratch memory that is kept between calls.
inline constexpr const char* kFreeScratchSymbol = "tirc.free_scratch";

}  // namespace tirc::x86
