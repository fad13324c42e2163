// The shared maths functions rest on IEEE rounding, which qfloat lacks. These work in fixed point, where Qn
// is an integer in units of 2^-n.

#include <cmath>
#include <numbers>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/hexagon/backend.h"
#include "tirc/codegen/hexagon/soft_float.h"

namespace tirc::hexagon {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

constexpr int kOne = 1 << 30;

int64_t fixed(double number, int digits) { return std::llround(std::ldexp(number, digits)); }

/// The low 32 bits of `x` in Q`digits`.
Value toFixed(Value x, int digits) {
  const Value magnitude = signedBitsOf(abs(x));
  const Value mantissa = (magnitude & 0x7fffff) | 0x800000;
  const Value shift = (magnitude >> 23) + (digits - 150);
  const Value scaled = (mantissa << maxOf(shift, 0)) >> minOf(maxOf(-shift, 0), 31);
  return select(signedBitsOf(x) < 0, -scaled, scaled);
}

/// `exp(x) = (1 + r * slope) * 2^power`, where |r| is at most about ln(2) / 2.
struct Exponential {
  /// Both in Q30.
  Value slope;
  Value digits;
  Value power;

  Value asFloat() const { return scaledToFloat(bitsOf(digits), power - 30); }
  /// In Q30, for a negative `x`.
  Value asFixed() const { return digits >> minOf(-power, 31); }
};

Exponential exponential(Value x) {
  // From here on, the result is 0 or infinite.
  constexpr double kLimit = 110;
  constexpr int kTerms = 7;
  x = withSignOf(reinterpret(kFloat32, minOf(signedBitsOf(abs(x)), signedBitsOf(x.like(kLimit)))), x);
  const Value coarse = toFixed(x, 23);
  const Value power = (multiplyQ31(coarse, coarse.like(fixed(log2e, 30))) + (1 << 21)) >> 22;
  // Both terms overflow Q31, but their difference does not.
  const int64_t step = fixed(ln2, 31 + 15);
  const Value r = toFixed(x, 31) - power * (step >> 15) - ((power * (step & 0x7fff)) >> 15);
  const auto coefficient = [&](int term) { return r.like(fixed(1 / std::tgamma(term + 1), 30)); };
  Value slope = coefficient(kTerms);
  for (int term = kTerms - 1; term > 0; --term) slope = multiplyQ31(slope, r) + coefficient(term);
  return {slope, multiplyQ31(slope, r) + kOne, power};
}

Value floatOfQ30(Value x) { return scaledToFloat(bitsOf(x), x.like(-30)); }

/// With `e = exp(-|x|)`, this is `1 / (1 + e)` above zero and `e / (1 + e)` below.
Value sigmoid(Value x) {
  const Exponential e = exponential(-abs(x));
  const Value numerator = select(signedBitsOf(x) < 0, e.asFloat(), x.like(1));
  return divideFloats(numerator, floatOfQ30(e.asFixed() + kOne));
}

/// `(1 - e) / (1 + e)` with `e = exp(-2 |x|)`. Near zero, `1 - e` is `2 |x|` times the slope.
Value tanh(Value x) {
  const Value bounded = minOf(signedBitsOf(abs(x)), signedBitsOf(x.like(20)));
  const Exponential e = exponential(-reinterpret(kFloat32, bounded + (1 << 23)));
  const Unpacked small = unpack(x);
  const Value isSmall = eq(e.power, 0);
  const Value digits = select(isSmall, multiplyQ31(small.digits << 7, e.slope), kOne - e.asFixed());
  const Value scale = select(isSmall, small.exponent - (150 + 7 - 1 - 1), bounded.like(-30));
  return withSignOf(divideFloats(scaledToFloat(bitsOf(digits), scale), floatOfQ30(e.asFixed() + kOne)), x);
}

}  // namespace

Value multiplyQ31(Value x, Value y, int shift) {
  return inPieces({x, y}, kWordLanes, [&](const Builder::Values& factors) {
    const Value low = hvx("vmpyewuh", kInt32, 1, factors);
    if (shift == 0) return hvx("vmpyowh.rnd.sacc", kInt32, 1, {low, factors[0], factors[1]});
    const Value product = hvx("vmpyowh.sacc", kInt32, 1, {low, factors[0], factors[1]});
    return hvx("vavgwrnd", kInt32, 1, {product >> (shift - 1), product.like(0)});
  });
}

bool hasVectorMaths(Op op) {
  return op == Op::Div || op == Op::Sqrt || op == Op::Rsqrt || op == Op::Exp || op == Op::Sigmoid ||
         op == Op::Tanh;
}

Value applyVectorMaths(Op op, Value x, Value y) {
  if (op == Op::Div) return divideFloats(x, y);
  if (op == Op::Sqrt) return rootOfFloat(x);
  if (op == Op::Rsqrt) return divideFloats(x.like(1), rootOfFloat(x));
  const Value result = op == Op::Exp ? exponential(x).asFloat() : op == Op::Sigmoid ? sigmoid(x) : tanh(x);
  return select(isNan(x), x, result);
}

}  // namespace tirc::hexagon
