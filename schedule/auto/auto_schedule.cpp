#include "tirc/schedule/auto/auto_schedule.h"

namespace tirc {

void autoSchedule(Schedule& /*schedule*/, const Machine& /*machine*/, const AutoOptions& /*options*/) {}

}  // namespace tirc
