// Functions that rest on exp(x) = 2^n exp(r), where n is whole and |r| <= ln(2) / 2.

#include <cmath>

#include "tirc/codegen/maths/coefficients.h"
#include "tirc/codegen/maths/functions.h"

namespace tirc::maths {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::log2e;

/// The power of two whose biased exponent is in the low bits.
Value powerOfTwo(Value like, Value bits) { return reinterpret(like.type, bits << fractionBits(like.type)); }

/// Keeps `x` to where 2^(x / unit) goes from 0 to well past overflow.
Value clampExponent(Value x, double unit) {
  return atMost(atLeast(x, byPrecision(x, -151 * unit, -1076 * unit)),
                byPrecision(x, 130 * unit, 1026 * unit));
}

/// `exp(r * scale)`, where the scale is a power of two.
Value expOfReduced(Value r, const Coefficients& table, double scale = 1) {
  std::vector<double> terms{1};
  for (const double term : table.of(r.type)) terms.push_back(term * std::pow(scale, terms.size()));
  return polynomial(r, terms);
}

/// The `n` that `scaled` takes.
Whole exponentOf(Value x, double factor) { return nearestWhole(x, factor, 2 * exponentBias(x)); }

/// `p * 2^n`, right through the subnormal numbers and up to infinity.
Value scaled(Value p, const Whole& n) {
  const Instructions& instructions = p.builder->instructions();
  if (instructions.scales(p.type)) return instructions.scale(p, n.real);
  const Value half = n.bits >> 1;
  const Value partly = p * powerOfTwo(p, half);
  return partly * powerOfTwo(p, n.bits - half);
}

/// `exp(a) / 2` for a >= 0, which is finite a little further than exp(a).
Value halfExp(Value a) {
  a = clampExponent(a, ln2);
  const Whole n = exponentOf(a, log2e);
  return scaled(expOfReduced(subtractMultiple(a, n.real, kLn2), kExp) * 0.5, n);
}

}  // namespace

Value exp(Value x) {
  x = clampExponent(x, ln2);
  if (x.builder->instructions().scales(x.type)) {
    const Whole n = exponentOf(x, log2e);
    return scaled(expOfReduced(subtractMultiple(x, n.real, kLn2), kShortExp), n);
  }
  // 2^n is not always a float, but its square root is, so this squares exp(x / 2).
  const Whole n = nearestWhole(x, log2e / 2, exponentBias(x));
  const Value p = expOfReduced(subtractMultiple(x, n.real, kLn2, 2), kExp, 0.5);
  const Value root = p * powerOfTwo(x, n.bits);
  return root * root;
}

Value expOfSum(Value x, Value tail) {
  const Value clamped = clampExponent(x, ln2);
  const Whole n = exponentOf(clamped, log2e);
  const Value r = subtractMultiple(clamped, n.real, kLn2);
  return scaled(expOfReduced(r + select(eq(clamped, x), tail, x.like(0)), kExp), n);
}

Value exp2(Value x) {
  x = clampExponent(x, 1);
  const Whole n = exponentOf(x, 1);
  return scaled(expOfReduced((x - n.real) * ln2, kShortExp), n);
}

Value exp10(Value x) {
  x = clampExponent(x, ln2 / ln10);
  const Whole n = exponentOf(x, ln10 / ln2);
  return scaled(expOfReduced(subtractMultiple(x, n.real, kLog10Of2) * ln10, kExp), n);
}

/// `c / (c + c exp(-x))`. The constant keeps `c 2^n` a normal number until the result is 0.
Value sigmoid(Value x) {
  constexpr int kShift = 64;
  x = atMost(atLeast(x, byPrecision(x, -105, -746)), x.like(40));
  const Whole n = nearestWhole(x, -log2e, exponentBias(x) - kShift);
  const Value p = expOfReduced(subtractMultiple(x, n.real, kLn2, -1), kShortExp, -1);
  const Value c = x.like(std::ldexp(1.0, -kShift));
  return c / mulAdd(p, powerOfTwo(x, n.bits), c);
}

/// The addition formula, with x = n ln(2) / 2 + r and tanh(n ln(2) / 2) = (2^n - 1) / (2^n + 1).
Value tanh(Value x) {
  x = atMost(atLeast(x, x.like(-20)), x.like(20));
  const Whole n = nearestWhole(x, 2 * log2e, exponentBias(x));
  const Value t = oddSeries(mulAdd(n.real, x.like(-ln2 / 2), x), kTanh);
  const Value power = powerOfTwo(x, n.bits);
  const Value above = 1 + power;
  const Value minusBelow = 1 - power;
  const Value numerator = mulAdd(above, t, -minusBelow);
  return numerator / mulAdd(-minusBelow, t, above);
}

Value sinh(Value x) {
  const Value a = abs(x);
  const Value half = halfExp(a);
  const Value large = copySign(half - 0.25 / half, x);
  const Value small = oddSeries(x, kSinh);
  return select(a < 1, small, large);
}

Value cosh(Value x) {
  const Value half = halfExp(abs(x));
  return half + 0.25 / half;
}

Value erf(Value x) {
  const Value a = atMost(abs(x), byPrecision(x, kErfLimit, 6));
  if (isSingle(x)) {
    // In this form the polynomials' rounding fades as the quotient nears 1.
    const Value z = a * a;
    const Value y = mulAdd(polynomial(z, kErfOdd) * z, a, a);
    return flipSign(y / (y + polynomial(a, kErfRest)), signBit(x));
  }
  const Value small = mulAdd(a, polynomial(a * a, kSmallErf), a);
  const Value large = 1 - exp(polynomial(a - 1, kLargeErf));
  return copySign(select(a < 1, small, large), x);
}

}  // namespace tirc::maths
