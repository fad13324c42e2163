#pragma once

#include "tirc/codegen/backend.h"

namespace tirc::hexagon {

inline constexpr int kVectorBytes = 128;
inline constexpr int kWordLanes = kVectorBytes / 4;
/// A vector of up to this many lanes is as many scalars.
inline constexpr int kMostScalarLanes = 4;
/// The last version that every QEMU runs, and the first with floats in HVX.
inline constexpr int kEmulatedVersion = 66;
inline constexpr int kFloatVersion = 68;

const Backend& backend();
int versionOf(const Target& target);

/// LLVM's name for an HVX intrinsic, from a short one such as "vmpyub.acc".
std::string intrinsicName(std::string_view name);
/// An HVX intrinsic that gives `registers` registers of `element`.
Value hvx(std::string_view name, DType element, int registers, const Builder::Values& arguments);

// The backend's parts, a file each.
std::unique_ptr<Instructions> makeInstructions(Builder& builder);
/// An expression whose operators HVX lacks, computed in one loop over its lanes. Null for any other.
Value inOneLaneLoop(Builder& builder, const Expr& expr, Callback<Value(const Expr&)> emit);
std::unique_ptr<Runtime> makeRuntime(Builder& builder);
/// Defines the functions that LLVM will call for the module's divisions, square roots and float64 products.
void defineSupportFunctions(Builder& builder);
/// Rewrites the module's integer vectors in terms of HVX's widening and narrowing instructions.
void selectHvx(Builder& builder);
/// The pass that orders machine instructions, before or after they have their registers.
llvm::Pass* makeScheduler(bool isAllocated);
std::unique_ptr<Kernel> loadIntoEmulator(const Function& function, const Target& target);
/// The path of `qemu-hexagon`, or nothing.
std::string findEmulator();

}  // namespace tirc::hexagon
