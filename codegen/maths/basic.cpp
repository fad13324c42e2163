#include <cmath>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/maths/functions.h"
#include "tirc/codegen/maths/polynomial.h"

namespace tirc {
namespace maths {
namespace {

Value hypot(Value x, Value y) {
  const Value a = abs(x);
  const Value b = abs(y);
  const Value larger = atLeast(a, b);
  // A power of two brings operands whose squares would overflow or underflow back to the middle of the range.
  const double far = isSingle(x) ? 0x1p50 : 0x1p400;
  const double step = isSingle(x) ? 0x1p90 : 0x1p700;
  const Value isLarge = larger > far;
  const Value isSmall = larger < 1 / far;
  const auto factor = [&](double forLarge) {
    return select(isLarge, x.like(forLarge), select(isSmall, x.like(1 / forLarge), x.like(1)));
  };
  const Value down = factor(1 / step);
  const Value p = a * down;
  const Value q = b * down;
  const Value root = sqrt(mulAdd(p, p, q * q));
  const Value length = root * factor(step);
  const Value isInfinite = eq(a, kInfinity);
  return select(isInfinite | eq(b, kInfinity), x.like(kInfinity), length);
}

/// Long division in floats. The divisor is doubled until it is over half the remainder, and then each
/// subtraction is exact.
Value fmod(Value x, Value y) {
  using Values = Builder::Values;
  const Value dividend = abs(x);
  const Value divisor = abs(y);
  const Value isFinite = dividend < kInfinity;
  const Value isDefined = isFinite & (divisor > 0);
  const auto step = [&](const Values& state) {
    const Value remainder = state[0];
    const Value multiple = state[1];
    const Value doubled = multiple + multiple;
    const Value grows = doubled <= remainder;
    const Value reduced = select(multiple <= remainder, remainder - multiple, remainder);
    const Value halved = atLeast(multiple * 0.5, divisor);
    return Values{select(grows, remainder, reduced), select(grows, doubled, halved)};
  };
  const Values last = x.builder->iterate(
      {select(isDefined, dividend, x.like(kNan)), divisor},
      [&](const Values& state) { return anyLane(state[0] >= divisor); }, step);
  return copySign(last[0], x);
}

}  // namespace

Value polynomial(Value x, const std::vector<double>& coefficients) {
  Value sum = x.like(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = mulAdd(sum, x, x.like(coefficients[i]));
  return sum;
}

Value oddSeries(Value x, const Coefficients& table) {
  const Value z = x * x;
  return x * mulAdd(polynomial(z, table), z, x.like(1));
}

Value subtractMultiple(Value x, Value n, const Coefficients& parts, double scale) {
  for (const double part : parts.of(x.type)) x = mulAdd(n, x.like(-part * scale), x);
  return x;
}

Value atMost(Value x, Value limit) { return select(limit < x, limit, x); }
Value atLeast(Value x, Value limit) { return select(limit > x, limit, x); }
Value signBit(Value x) { return bitsOf(x) & bitsOf(x.like(-0.0)); }
Value flipSign(Value x, Value signBit) { return reinterpret(x.type, bitsOf(x) ^ signBit); }

Value copySign(Value magnitude, Value sign) {
  return sign.builder->intrinsic("llvm.copysign", sign.type, {magnitude, sign});
}

Value roundToWhole(Op op, Value x) {
  if (const Value native = x.builder->instructions().roundToWhole(op, x)) return native;
  // From this magnitude on, every float is whole.
  const double whole = std::ldexp(1.0, fractionBits(x.type));
  const Value a = abs(x);
  const Value nearest = select(a < whole, a + whole - whole, a);
  if (op == Op::Round) return copySign(nearest, x);
  if (op == Op::Trunc) return copySign(select(nearest > a, nearest - 1, nearest), x);
  const Value n = copySign(nearest, x);
  const Value overshot = op == Op::Floor ? n > x : n < x;
  return copySign(select(overshot, n + (op == Op::Floor ? -1 : 1), n), x);
}

Whole nearestWhole(Value x, double factor, int offset) {
  // Beside this number, a float's last digit is 1.
  const Value shifter = x.like(std::ldexp(1.5, fractionBits(x.type)) + offset);
  const Value shifted = factor == 1 ? x + shifter : mulAdd(x, x.like(factor), shifter);
  return {shifted - shifter, bitsOf(shifted)};
}

}  // namespace maths

Value applyMaths(Op op, Value x, Value y) {
  switch (op) {
    case Op::Abs: return abs(x);
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round: return maths::roundToWhole(op, x);
    case Op::Sqrt: return sqrt(x);
    case Op::Rsqrt: return 1 / sqrt(x);
    case Op::Exp: return maths::exp(x);
    case Op::Exp2: return maths::exp2(x);
    case Op::Exp10: return maths::exp10(x);
    case Op::Log:
    case Op::Log2:
    case Op::Log10: return maths::log(op, x);
    case Op::Log1p: return maths::log1p(x);
    case Op::Pow: return maths::pow(x, y);
    case Op::Sigmoid: return maths::sigmoid(x);
    case Op::Erf: return maths::erf(x);
    case Op::Sin:
    case Op::Cos:
    case Op::Tan: return maths::circular(op, x);
    case Op::Asin: return maths::asin(x);
    case Op::Acos: return maths::acos(x);
    case Op::Atan: return maths::atan(x);
    case Op::Atan2: return maths::atan2(x, y);
    case Op::Sinh: return maths::sinh(x);
    case Op::Cosh: return maths::cosh(x);
    case Op::Tanh: return maths::tanh(x);
    case Op::Asinh: return maths::asinh(x);
    case Op::Acosh: return maths::acosh(x);
    case Op::Atanh: return maths::atanh(x);
    case Op::Hypot: return maths::hypot(x, y);
    case Op::Fmod: return maths::fmod(x, y);
    case Op::CopySign: return maths::copySign(x, y);
    default: internalError("not a maths function");
  }
}

}  // namespace tirc
