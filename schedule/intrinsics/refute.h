#pragma once

#include "tirc/ir/function.h"

namespace tirc {

/// Refuses an implementation whose parameters differ from the description's, that writes other operands, or
/// that gives other values on a small seeded input. One that cannot be interpreted quickly is taken on trust.
void refuteImplementation(const TensorIntrinsic& intrinsic);

}  // namespace tirc
