#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tirc/compiler/verify.h"

namespace tirc::property {

/// Stands among a case's steps for the auto-scheduler.
inline constexpr std::string_view kAutoStep = "auto";

struct Case {
  uint64_t seed = 0;
  std::string kernel;
  std::vector<std::string> steps;
  /// The value of the kernel's symbolic size, if it has one.
  int size = 1;

  /// A file that `tirc check --round-trip` takes.
  std::string text() const;
};

struct Failure {
  /// The check and the kind of error, which tell one fault from another.
  std::string kind;
  std::string detail;
};

/// A case's kernel under the steps so far. Its methods throw a Failure for a fault in tirc.
class Trial {
 public:
  Trial(const Case& subject, TargetChoice target);

  const Function& function() const { return schedule_.function(); }
  /// Returns whether the step is accepted. If it is, the interpreter must give the same values as before.
  bool apply(const std::string& step);
  /// The program must survive printing and both forms of trace, and be right when lowered and when compiled.
  void finish() const;

 private:
  void requireSameValues(std::string_view stage, const Function& candidate, const TargetChoice& target) const;

  TargetChoice target_;
  VerifyOptions options_;
  Function original_;
  Schedule schedule_;
};

/// The case without the steps that the failure does not need, and the failure as it is then.
void minimise(Case& subject, Failure& failure, const TargetChoice& target);

}  // namespace tirc::property
