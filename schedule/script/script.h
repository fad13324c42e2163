#pragma once

#include "tirc/ir/text/value.h"
#include "tirc/schedule/schedule.h"

namespace tirc {

/// Does what `sch.name(...)` does in a script, for a caller that has the arguments as values.
python::Value callScheduleMethod(Schedule& schedule, std::string_view name, const python::Call& call);

}  // namespace tirc
