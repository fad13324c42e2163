#pragma once

#include "tirc/schedule/edit.h"

namespace tirc {

/// Runs a step that moves `moved` while each load whose index no analysis can follow, and whose region the
/// user has promised with `annotate_buffer_access`, stands as a sweep over that region.
void trustingPromisedReads(Edit& edit, const BlockRef& moved, Callback<void()> step);

}  // namespace tirc
