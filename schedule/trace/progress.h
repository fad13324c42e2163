#pragma once

#include "tirc/schedule/replay.h"

namespace tirc {

/// Runs the steps of one trace or script, counting and reporting them as the options ask.
class Progress {
 public:
  Progress(Schedule& schedule, const ReplayOptions& options) : schedule(schedule), options(options) {}

  /// Whether `upto` steps have run.
  bool isDone() const { return options.upto == steps_; }
  size_t steps() const { return steps_; }
  /// `isSaved` says that the step comes from a trace, which an old release may have written.
  std::vector<Output> run(std::unique_ptr<Step> step, bool isSaved);

  Schedule& schedule;
  const ReplayOptions& options;

 private:
  size_t steps_ = 0;
};

/// Makes the step that was refused the first place that the diagnostic shows.
void blameStep(Error& refusal, Location step, std::string label);

/// A JSON trace, or the fastest of a file of tuning records.
void applyJson(Progress& progress, const Source& source);
void applyScript(Progress& progress, const Source& source);

}  // namespace tirc
