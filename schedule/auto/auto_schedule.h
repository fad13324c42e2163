#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tirc/ir/machine.h"
#include "tirc/schedule/schedule.h"

namespace tirc {

struct AutoOptions {
  /// The positions of the parameters that stay the same from call to call, and so may be repacked ahead.
  std::vector<size_t> constants;
  /// If set, receives a line for each choice, with its reason.
  std::function<void(const std::string&)> explain;
};

/// Schedules an unscheduled kernel from its access patterns and the machine's description, through ordinary
/// steps that land in the schedule's trace. What it cannot improve it leaves as it is.
void autoSchedule(Schedule& schedule, const Machine& machine, const AutoOptions& options = {});

}  // namespace tirc
