#pragma once

// Applies schedules that are written down: JSON traces, tuning records, Python-form traces and scripts.

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tirc/schedule/schedule.h"

namespace tirc {

struct ReplayOptions {
  /// Stop after this many steps.
  std::optional<size_t> upto;
  /// Which workload's fastest record to take from a file of tuning records that has several.
  std::optional<size_t> workload;
  /// Names and Python expressions that override the constants at the top of a script or kernel file.
  std::vector<std::pair<std::string, std::string>> defines;
  /// Called after each step with its number, from 1, and its Python form.
  std::function<void(size_t number, const std::string& step)> afterStep;
  /// The release in whose spelling `afterStep` gets it.
  Dialect dialect;
  /// Takes each line that a script prints. Without it they are dropped.
  std::function<void(const std::string& line)> print;
};

/// Applies a JSON trace, a file of tuning records, a Python-form trace or a script, whichever the text is. A
/// script is statements on `sch`, or defines `schedule(sch)` or `apply_trace(sch)`, so a kernel's file with
/// its own schedule is one too. After a refusal the schedule holds the steps that ran.
void applySchedule(Schedule& schedule, const Source& source, const ReplayOptions& options = {});

}  // namespace tirc
