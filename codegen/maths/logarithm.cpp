// Functions that rest on log(x) = e ln(2) + log(m), where e is whole and m is in [0.75, 1.5).

#include <cmath>

#include "tirc/codegen/maths/coefficients.h"
#include "tirc/codegen/maths/functions.h"

namespace tirc::maths {
namespace {

using std::numbers::ln2;

SplitFloat split(Value x) {
  if (const auto native = x.builder->instructions().splitFloat(x)) return *native;
  const int fraction = fractionBits(x.type);
  const Value isSubnormal = x < std::ldexp(1.0, 1 - exponentBias(x));
  const Value bits = signedBitsOf(select(isSubnormal, x * 0x1p64, x));
  const Value above = bits - signedBitsOf(x.like(0.75));
  const Value mantissa = reinterpret(x.type, bits - (above & -(int64_t{1} << fraction)));
  const Value exponent = convert(x.type, convert(kInt32, above >> fraction));
  // Adding x to a finite exponent would change it, so only infinity and NaN are added.
  const Value forSmall = select(x > 0, x.like(-64), select(eq(x, 0), x.like(-kInfinity), x.like(kNan)));
  const Value forLarge = select(x < kInfinity, x.like(0), x);
  return {mantissa, exponent + select(isSubnormal, forSmall, forLarge)};
}

Value logOfMantissa(Value mantissa) {
  const Value f = mantissa - 1;
  if (isSingle(f)) return mulAdd(polynomial(f, kLog) * f, f, f);
  // log(1 + f) = 2 atanh(s), and 2 s = f - s f, so that s's rounding reaches only a small term.
  const Value s = f / (f + 2);
  const Value z = s * s;
  return mulAdd(s, mulAdd(polynomial(z, kAtanh) * 2, z, -f), f);
}

/// A float64 and a far smaller one, whose sum has about twice the digits.
struct Extended {
  Value head;
  Value tail;
};

/// `a` is 0, or the larger in magnitude.
Extended exactSum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, a - sum + b};
}

Extended exactProduct(Value a, Value b) {
  const Value product = a * b;
  if (a.builder->instructions().fuses(a.type)) {
    return {product, a.builder->intrinsic("llvm.fma", a.type, {a, b, -product})};
  }
  const auto halves = [](Value x) {
    const Value head = reinterpret(x.type, bitsOf(x) & -(int64_t{1} << 27));
    return Extended{head, x - head};
  };
  const Extended p = halves(a);
  const Extended q = halves(b);
  const Value most = mulAdd(p.tail, q.head, mulAdd(p.head, q.tail, p.head * q.head - product));
  return {product, mulAdd(p.tail, q.tail, most)};
}

/// log(x) to about 64 digits, which pow needs because it multiplies the error by up to 745.
Extended extendedLog(const SplitFloat& x) {
  const Value f = x.mantissa - 1;
  const Extended divisor = exactSum(f.like(2), f);
  const Value s = f / divisor.head;
  const Extended back = exactProduct(s, divisor.head);
  const Value sTail = mulAdd(-s, divisor.tail, f - back.head - back.tail) / divisor.head;

  const Extended square = exactProduct(s, s);
  const Extended cube = exactProduct(square.head, s);
  const Value z = square.head;
  constexpr double kThird = 1.0 / 3;
  constexpr double kThirdTail = 0x1p-54 / 3;
  const Extended cubic = exactProduct(cube.head, f.like(kThird));
  Value small = mulAdd(mulAdd(square.tail, s, cube.tail), f.like(kThird), cubic.tail);
  small = mulAdd(cube.head, mulAdd(polynomial(z, kAtanhTail), z, f.like(kThirdTail)), small);
  // The derivative of atanh is 1 + z + z^2 + ...
  small = mulAdd(sTail, polynomial(z, {1, 1, 1}), small);
  const Extended atanh = exactSum(s, cubic.head);

  const std::vector<double> parts = kLn2.of(f.type);
  const Value whole = x.exponent * parts[0];
  const Extended sum = exactSum(whole, atanh.head * 2);
  return exactSum(sum.head,
                  mulAdd(x.exponent, f.like(parts[1]), mulAdd(atanh.tail + small, f.like(2), sum.tail)));
}

/// `a^y` for a >= 0, but NaN for 1^infinity, 0^0 and their like.
Value powOfMagnitude(Value a, Value y) {
  if (isSingle(a)) {
    const Value logarithm = log(Op::Log, convert(kFloat64, a));
    return convert(kFloat32, exp(logarithm * convert(kFloat64, y)));
  }
  const SplitFloat parts = split(a);
  const Extended logarithm = extendedLog(parts);
  const Value rough = parts.exponent + parts.mantissa;
  const Extended product = exactProduct(select(abs(rough) < kInfinity, logarithm.head, rough), y);
  return expOfSum(product.head,
                  select(abs(product.head) < kInfinity, mulAdd(logarithm.tail, y, product.tail), y.like(0)));
}

Value powOfConstant(Value x, double y) {
  if (y == 1) return x;
  if (y == 2) return x * x;
  if (y == 3) return x * x * x;
  if (y == -1) return 1 / x;
  if (y != 0.5) return {};
  const Value root = abs(sqrt(x));
  return select(eq(x, -kInfinity), x.like(kInfinity), root);
}

}  // namespace

Value log(Op op, Value x) {
  const SplitFloat parts = split(x);
  const Value natural = logOfMantissa(parts.mantissa);
  if (op == Op::Log) return mulAdd(parts.exponent, x.like(ln2), natural);
  if (op == Op::Log2) return mulAdd(natural, x.like(std::numbers::log2e), parts.exponent);
  // The exact product comes last, so that a power of ten gives a whole number.
  const std::vector<double> factor = kLog10Of2.of(x.type);
  const Value finite = atMost(atLeast(parts.exponent, x.like(-2048)), x.like(2048));
  const Value small = mulAdd(natural, x.like(std::numbers::log10e), finite * factor[1]);
  return mulAdd(parts.exponent, x.like(factor[0]), small);
}

Value log1p(Value x) {
  const Value u = 1 + x;
  // What the addition lost, times the derivative.
  const Value correction = (x - (u - 1)) / u;
  const Value rough = log(Op::Log, u);
  const Value corrected = select(isNan(correction), rough, rough + correction);
  return select(eq(x, 0), x, corrected);
}

namespace {

/// `log1p(t)`, where t + 1 is 2 a for a large a, whose square may overflow.
Value logOfDoubled(Value a, Value t) {
  const Value isLarge = a > 0x1p28;
  const Value logarithm = log1p(select(isLarge, a - 1, t));
  return select(isLarge, logarithm + ln2, logarithm);
}

}  // namespace

Value asinh(Value x) {
  const Value a = abs(x);
  const Value square = a * a;
  return copySign(logOfDoubled(a, a + square / (1 + sqrt(square + 1))), x);
}

Value acosh(Value x) {
  const Value t = x - 1;
  const Value result = logOfDoubled(x, t + sqrt(mulAdd(t, t, t + t)));
  return select(x < 1, x.like(kNan), result);
}

Value atanh(Value x) {
  const Value a = abs(x);
  const Value doubled = a + a;
  const Value rest = 1 - a;
  const Value forSmall = doubled + doubled * a / rest;
  const Value forLarge = doubled / rest;
  return copySign(log1p(select(a < 0.5, forSmall, forLarge)) * 0.5, x);
}

Value pow(Value x, Value y) {
  if (const auto exponent = constantReal(y)) {
    if (const Value result = powOfConstant(x, *exponent)) return result;
  }
  const Value a = abs(x);
  const Value isWhole = eq(roundToWhole(Op::Round, y), y);
  const Value half = y * 0.5;
  const Value isOdd = isWhole & ne(roundToWhole(Op::Round, half), half);
  const Value magnitude = powOfMagnitude(a, y);
  Value result = select(eq(a, 1) & isWhole, x.like(1), magnitude);
  result = select(isOdd, copySign(result, x), result);
  const Value isNegative = x < 0;
  const Value isFiniteNegative = isNegative & (a < kInfinity);
  result = select(isFiniteNegative & ~isWhole, x.like(kNan), result);
  const Value hasNoFactors = eq(y, 0);
  return select(hasNoFactors | eq(x, 1), x.like(1), result);
}

}  // namespace tirc::maths
