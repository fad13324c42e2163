#pragma once

// From a scheduled program to lowered text, and to files that need no tirc at run time.

#include <string>
#include <vector>

#include "tirc/codegen/artifact.h"
#include "tirc/compiler/lower/lower.h"
#include "tirc/compiler/pipeline.h"

namespace tirc {

/// The chosen functions, each followed by the functions that pack its constant operands.
std::vector<Function> lowerProgram(const Program& program, const LowerOptions& options = {});
/// The chosen functions after these passes alone.
std::vector<Function> runPasses(const Program& program, const std::vector<std::string>& passes,
                                Remarks* remarks = nullptr);

struct BuildResult {
  std::string artifact;
  /// For an object or a shared library.
  std::string header;
};

/// A function called `main` takes the stem of its file as its symbol, unless `symbol` names the selected one.
BuildResult buildProgram(const Program& program, ArtifactKind kind, const std::string& symbol = {},
                         Remarks* remarks = nullptr);

/// The kind that a path's extension asks for.
std::optional<ArtifactKind> artifactKindOf(const std::string& path);

}  // namespace tirc
