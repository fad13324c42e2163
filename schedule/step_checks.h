#pragma once

#include <string_view>

#include "tirc/schedule/edit.h"

namespace tirc {

/// What holds for every primitive. Refuses the edit if the step called `method` has nested the program too
/// deeply, or made a parallel or vectorized loop illegal. A loop that was illegal in `before` is not the
/// step's doing, and is left for lowering to refuse.
void checkStep(const Function& before, const Edit& edit, std::string_view method);

}  // namespace tirc
