#pragma once

// Checks and measures schedules of one kernel against its untuned plan, each in a child process.

#include <span>

#include "tirc/compiler/run/arguments.h"
#include "tirc/compiler/run/bench.h"
#include "tirc/compiler/run/children.h"

namespace tirc {

struct Outcome {
  /// Why the schedule is out; empty if it is not.
  std::string failure;
  /// In microseconds or packets. The untuned plan's is from the same run.
  double cost = 0;
  double untunedCost = 0;
  /// Whether it is ahead by more than chance explains.
  bool isClearlyAhead = false;
  /// The time for which its threads waited for a processor, over the time of the run.
  double waiting = 0;

  double ratio() const { return cost / untunedCost; }
};

struct TrialRules {
  /// How long to measure, and the fewest turns that each side gets however long they take.
  double seconds = 0;
  size_t turns = 0;
  /// Measuring stops early once the ratio is seen to be above this.
  double hopelessRatio = 0;
  /// Whether to compare with the interpreter too.
  bool verifies = false;
  const std::atomic<bool>* interrupt = nullptr;
};

/// Tells the runs that a busy machine has spoilt. Taking turns is no cure for those: while another program
/// holds a core, a plan that uses fewer threads really is faster.
class Calm {
 public:
  /// Whether the untuned plan ran about as fast as it has in the calmest run so far, this one included.
  bool holdsIn(const Outcome& outcome);
  std::optional<double> leastUntunedCost() const { return leastUntunedCost_; }

 private:
  std::optional<double> leastUntunedCost_;
};

/// This process never runs a kernel, so each child starts OpenMP's threads for itself.
class Trials {
 public:
  /// Runs the untuned plan, and throws its refusal if it cannot run. `scalars` must give every size.
  Trials(Function original, const Schedule& untuned, TargetChoice target, std::vector<size_t> constants,
         Scalars scalars, double timeLimit);

  double untunedCost() const { return untunedCost_; }
  /// How many to give `run` at once: packets can be counted side by side, but timings cannot be taken so.
  size_t width() const;
  std::vector<Outcome> run(std::span<const Schedule* const> schedules, const TrialRules& rules) const;

 private:
  void bindThreads() const;
  std::string runUntuned() const;
  Outcome judge(const Schedule& schedule, const TrialRules& rules) const;
  std::string outputsOf(const Executable& executable) const;
  void compareOutputs(const std::string& outputs) const;

  Function original_;
  Function untuned_;
  TargetChoice target_;
  bool isEmulated_;
  std::vector<size_t> constants_;
  Scalars scalars_;
  double timeLimit_;
  Arguments inputs_;
  std::vector<size_t> written_;
  /// The bytes of the untuned plan's outputs, one after another.
  std::string expected_;
  double untunedCost_ = 0;
  double untunedSeconds_ = 0;
};

}  // namespace tirc
