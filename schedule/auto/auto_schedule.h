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
  /// For each decision in the order in which the planner meets them, the rank of the alternative to take. A
  /// missing entry is 0, the model's favourite, and one past the end is the last.
  std::vector<size_t> choices;
};

/// A choice that the planner made. Which ones come after it may depend on it.
struct Decision {
  std::string subject;
  /// What the model expects each alternative to cost, over the cost of the best, which is first.
  std::vector<double> costs;
};

/// Schedules an unscheduled kernel from its access patterns and the machine's description, through ordinary
/// steps that land in the schedule's trace. What it cannot improve it leaves as it is.
std::vector<Decision> autoSchedule(Schedule& schedule, const Machine& machine,
                                   const AutoOptions& options = {});

}  // namespace tirc
