#pragma once

// Ahead-of-time compilation. The same functions and target always give the same bytes.

#include <string>
#include <string_view>
#include <vector>

#include "tirc/codegen/target.h"
#include "tirc/ir/function.h"

namespace tirc {

enum class ArtifactKind : uint8_t { LlvmIr, Assembly, Object, SharedLibrary };

/// Compiles lowered functions into the bytes of one file. Each function's name is its symbol; one that C
/// cannot declare, or that stands twice, is refused.
std::string buildArtifact(const std::vector<Function>& lowered, const Target& target, ArtifactKind kind);

/// The C and C++ header that declares and documents those functions.
std::string buildHeader(const std::vector<Function>& lowered, const Target& target);

/// The closest name to `text`, such as a file's stem, that can be a function's symbol.
std::string toSymbol(std::string_view text);

}  // namespace tirc
