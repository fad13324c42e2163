#pragma once

// The maths functions as plain arithmetic on scalars and vectors of float32 and float64, for every target.
// Each is within 4 ULP, with or without fused multiply-adds, and has the C library's special values.

#include "tirc/codegen/builder/value.h"

namespace tirc {

/// `y` is the second operand, where `op` has one.
Value applyMaths(Op op, Value x, Value y);

inline int fractionBits(DType type) { return type.bits == 32 ? 23 : 52; }

}  // namespace tirc
