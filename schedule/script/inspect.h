#pragma once

// What a script sees when it looks into the program, under the names of TVM's own nodes.

#include "tirc/ir/text/value.h"
#include "tirc/schedule/schedule.h"

namespace tirc {

/// `sch.get(handle)`: a loop, a block or a sampled integer as it is now.
python::Value inspect(const Schedule& schedule, const python::Value& handle);

}  // namespace tirc
