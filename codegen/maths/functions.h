#pragma once

// What the files of this directory share.

#include <limits>
#include <numbers>

#include "tirc/codegen/backend.h"
#include "tirc/codegen/maths/maths.h"

namespace tirc::maths {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline bool isSingle(Value x) { return x.type.bits == 32; }
/// A constant that depends on the precision.
inline Value byPrecision(Value x, double narrow, double wide) { return x.like(isSingle(x) ? narrow : wide); }
inline int exponentBias(Value x) { return isSingle(x) ? 127 : 1023; }

// basic.cpp
/// These let NaN through.
Value atMost(Value x, Value limit);
Value atLeast(Value x, Value limit);
Value signBit(Value x);
Value flipSign(Value x, Value signBit);
Value copySign(Value magnitude, Value sign);
Value roundToWhole(Op op, Value x);

/// A whole number `n` as a float, and as an integer whose low bits are `n + offset`.
struct Whole {
  Value real;
  Value bits;
};
/// The whole number nearest to `x * factor`, which is small.
Whole nearestWhole(Value x, double factor, int offset = 0);

// exponential.cpp
Value exp(Value x);
/// `exp(x + tail)` for a tiny tail.
Value expOfSum(Value x, Value tail);
Value exp2(Value x);
Value exp10(Value x);
Value sigmoid(Value x);
Value tanh(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value erf(Value x);

// logarithm.cpp
/// Op::Log, Log2 or Log10.
Value log(Op op, Value x);
Value log1p(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);
Value pow(Value x, Value y);

// trigonometry.cpp
/// Op::Sin, Cos or Tan.
Value circular(Op op, Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

}  // namespace tirc::maths
