#pragma once

#include <string>

#include "tirc/compiler/check/directives.h"

namespace tirc {

/// One kernel on one target.
struct CheckCase {
  Source source;
  Directives directives;
  std::string target;
  /// A golden file's path is this, a dot, the listing's name and ".golden".
  std::string goldenStem;
};

struct CaseOptions {
  /// Write golden files instead of comparing with them.
  bool update = false;
  /// Also require that the printed TIR parses back, and that both forms of the trace replay.
  bool roundTrip = false;
};

/// Throws an Error if the case fails. Returns what was left unchecked, if anything was.
std::string runCase(const CheckCase& subject, const CaseOptions& options);

}  // namespace tirc
