#pragma once

// Looks for a faster plan than the auto-scheduler's favourite, by measuring its runners-up and their
// neighbours.

#include <atomic>

#include "tirc/compiler/pipeline.h"
#include "tirc/compiler/tune/database.h"
#include "tirc/compiler/tune/search.h"

namespace tirc {

struct TuneProgress {
  double seconds = 0;
  int candidates = 0;
  /// Not yet confirmed.
  double bestSpeedup = 1;
  /// What has just happened, if it is worth a line of its own.
  std::string event;
};

struct TuneOptions {
  /// The untuned plan is measured and the winner confirmed even if that takes longer.
  double seconds = 30;
  /// For one candidate.
  double timeLimit = 60;
  Scalars scalars;
  Share share;
  /// The one of these that `findRecord` gives competes again.
  std::vector<TuningRecord> earlier;
  std::function<void(const TuneProgress&)> progress;
  /// Once it is set, the best so far is confirmed and returned.
  const std::atomic<bool>* interrupt = nullptr;
  /// The auto-scheduler's, by default.
  Plans plans;
};

/// What `tune` will record for the selected function of a program that has not been scheduled.
TuningKey tuningKey(const Program& program);
/// Forks, so the process must have no other threads, and must not have loaded OpenMP.
TuningRecord tune(const Program& program, const TuneOptions& options);

/// The record's trace as a schedule of the program, in the program's dialect.
std::string printTunedTrace(const Program& program, const TuningRecord& record, bool asPython);

/// From "90", "30s", "1.5m" or "2h".
double parseSeconds(std::string_view text);
/// A flag that the first SIGINT or SIGTERM sets. A second of the same ends the process.
const std::atomic<bool>& catchInterrupts();
/// Shows progress on standard error: a line that is rewritten on a terminal, and the events anywhere.
void showTuneProgress(const TuneProgress& progress, double budget);

}  // namespace tirc
