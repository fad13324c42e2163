#pragma once

// Checks a scheduled kernel against the interpreter's run of the unscheduled one.

#include <string>
#include <vector>

#include "tirc/compiler/run/array_files.h"
#include "tirc/compiler/run/executable.h"
#include "tirc/ir/interpreter/comparison.h"

namespace tirc {

struct VerifyOptions {
  uint64_t seed = 0;
  /// Sizes and scalars. Those left out get small odd values.
  Scalars scalars;
  /// Arrays to use in place of seeded ones, in the unscheduled function's shapes.
  std::vector<ArrayFile> inputs;
  int64_t effort = ComparisonOptions{}.effort;
};

struct Verification {
  /// Of the set of inputs that said the most.
  Comparison comparison;
  int inputSets = 0;
  /// The values that sizes and scalars were given because the options left them out.
  Scalars chosen;

  /// One line.
  std::string summary() const;
};

/// Runs both on seeded inputs, converted through `layouts`, and throws an Error for a wrong value, wrong
/// padding or an access out of range. `compareWithInterpreter` says what counts as right.
Verification verify(const Function& original, const Executable& candidate,
                    const std::vector<ParameterLayout>& layouts, const VerifyOptions& options = {});

/// The schedule's current function on a target, which may be `interp`.
Verification verify(const Function& original, const Schedule& schedule, const TargetChoice& target,
                    const VerifyOptions& options = {});

}  // namespace tirc
