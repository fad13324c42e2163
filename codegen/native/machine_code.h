#pragma once

// From an LLVM module to bytes.

#include <shared_mutex>
#include <string>

#include "tirc/codegen/artifact.h"
#include "tirc/codegen/builder/builder.h"

namespace tirc {

/// Marks a function that has a loop for LLVM's vectorizer.
inline constexpr std::string_view kVectorizeAttribute = "tirc-vectorize";

/// Gives a module the target's triple and data layout.
void prepareModule(llvm::Module& module, const Target& target);
/// Runs a pipeline of LLVM's function passes on each function, or on each that has the attribute.
void runPasses(Builder& builder, std::string_view pipeline, std::string_view attribute = {});
/// Optimises the builder's module and gives it as LLVM IR, assembly or an object.
std::string compileModule(Builder& builder, ArtifactKind kind);

/// Changes the default of one of LLVM's own command-line options. For Backend::initializeLlvm.
void setLlvmFlag(std::string_view name, bool value);
/// Shared while compiling, and held alone while linking, because lld resets LLVM's options.
std::shared_mutex& llvmOptionsLock();

}  // namespace tirc
