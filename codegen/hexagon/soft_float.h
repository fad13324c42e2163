#pragma once

// Float arithmetic in integer instructions, which round as IEEE 754 does on every version and run under QEMU.

#include "tirc/codegen/builder/builder.h"

namespace tirc::hexagon {

// soft_float.cpp

/// A finite, non-zero float as `digits * 2^(exponent - bias - fraction bits)`, whose leading one is just
/// above the fraction bits.
struct Unpacked {
  Value digits;
  Value exponent;
};
Unpacked unpack(Value x);
Value leadingZeros(Value x);
/// The float32 nearest to `magnitude * 2^scale`, for a uint32 and an int32.
Value scaledToFloat(Value magnitude, Value scale);
Value withSignOf(Value magnitude, Value source);

Value multiplyDoubles(Value a, Value b);
/// These take float32 and float64.
Value divideFloats(Value a, Value b);
Value rootOfFloat(Value a);

// fixed_point_maths.cpp

/// `x * y >> (31 + shift)` of int32 vectors, rounded half up. The factors are not both the lowest int32.
Value multiplyQ31(Value x, Value y, int shift = 0);
bool hasVectorMaths(Op op);
/// Such an operator on vectors of float32. `y` is the second operand, where it has one.
Value applyVectorMaths(Op op, Value x, Value y);

}  // namespace tirc::hexagon
