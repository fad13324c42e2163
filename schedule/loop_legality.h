#pragma once

#include <string_view>

#include "tirc/schedule/edit.h"

namespace tirc {

/// Refuses the edit if the step called `method` has made a parallel or vectorized loop illegal. A loop that
/// was illegal in `before` is not the step's doing, and is left for lowering to refuse.
void requireLoopKindsKept(const Function& before, const Edit& edit, std::string_view method);

}  // namespace tirc
