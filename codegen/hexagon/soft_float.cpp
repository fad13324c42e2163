#include "tirc/codegen/hexagon/soft_float.h"

#include <limits>

#include "tirc/codegen/maths/maths.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
/// Rounding needs two digits beyond those that are kept, and one that says whether any other is set.
constexpr int kExtraDigits = 3;

int biasOf(DType type) { return type.bits == 32 ? 127 : 1023; }

Value shiftKeepingSticky(Value digits, Value count) {
  const Value kept = digits >> count;
  return kept | convert(digits.type, ne(kept << count, digits));
}

/// Rounds what `unpack` gives, with kExtraDigits more digits, of which the leading one may be a place higher.
Value pack(Value digits, Value exponent) {
  const DType type = digits.type.bits == 32 ? kFloat32 : kFloat64;
  const int fraction = fractionBits(type);
  const int64_t infinite = 2 * biasOf(type) + 1;
  const Value carry = digits >> (fraction + kExtraDigits + 1);
  exponent = exponent + carry;
  digits = shiftKeepingSticky(digits, minOf(maxOf(1 - exponent, 0) + carry, type.bits - 2));
  const Value rounded = (digits + 3 + ((digits >> kExtraDigits) & 1)) >> kExtraDigits;
  const Value bits = bitsOf(((minOf(maxOf(exponent, 1), infinite) - 1) << fraction) + rounded);
  return reinterpret(type, minOf(bits, infinite << fraction));
}

/// Applies the rules for a product or quotient that overflows, vanishes, or would do both.
Value orSpecial(Value ordinary, Value isZero, Value isInfinite, Value a, Value b) {
  const Value magnitude = select(isZero, a.like(0), select(isInfinite, a.like(kInfinity), ordinary));
  return select((isZero & isInfinite) | isNan(a) | isNan(b), a.like(kNan),
                withSignOf(magnitude, bitsOf(a) ^ bitsOf(b)));
}

/// Finds `count` digits from the top. `trial` gives what a digit of 1 would take from the remainder.
Value findDigits(Value remainder, int count, Callback<Value(Value found, Value digit)> trial) {
  Builder& builder = *remainder.builder;
  const auto step = [&](const Values& state) {
    const Value rest = state[1] - trial(state[0], state[2]);
    const Value fails = rest < 0;
    const Value kept = select(fails, state[1], rest);
    return Values{select(fails, state[0], state[0] | state[2]), kept + kept, state[2] >> 1, state[3] - 1};
  };
  const Values last = builder.iterate(
      {remainder.like(0), remainder, remainder.like(int64_t{1} << (count - 1)), builder.integer(count)},
      [](const Values& state) { return state[3] > 0; }, step);
  return last[0] | convert(remainder.type, ne(last[1], 0));
}

}  // namespace

Value leadingZeros(Value x) {
  return x.builder->intrinsic("llvm.ctlz", x.type, {x, x.builder->constant(kBool, 0)});
}

Unpacked unpack(Value x) {
  const int fraction = fractionBits(x.type);
  const Value bits = signedBitsOf(abs(x));
  const Value exponent = maxOf(bits >> fraction, 1);
  const Value digits = bits - ((exponent - 1) << fraction);
  const Value shift = leadingZeros(digits) - (x.type.bits - 1 - fraction);
  return {digits << shift, exponent - shift};
}

Value scaledToFloat(Value magnitude, Value scale) {
  constexpr int kDropped = 31 - 23 - kExtraDigits;
  const Value shift = leadingZeros(magnitude | 1);
  const Value digits = signedBitsOf(shiftKeepingSticky(magnitude << shift, magnitude.like(kDropped)));
  const Value number = pack(digits, scale - signedBitsOf(shift) + (biasOf(kFloat32) + 31));
  return select(eq(magnitude, 0), number.like(0), number);
}

Value withSignOf(Value magnitude, Value source) {
  return reinterpret(magnitude.type,
                     bitsOf(magnitude) | (bitsOf(source) & (uint64_t{1} << (source.type.bits - 1))));
}

Value multiplyDoubles(Value a, Value b) {
  const Unpacked x = unpack(a);
  const Unpacked y = unpack(b);
  constexpr int64_t kLowHalf = (1 << 27) - 1;
  const Value low = (x.digits & kLowHalf) * (y.digits & kLowHalf);
  const Value middle = (x.digits >> 27) * (y.digits & kLowHalf) + (x.digits & kLowHalf) * (y.digits >> 27);
  const Value high = (x.digits >> 27) * (y.digits >> 27);
  // The product's digits from 49 up.
  const Value lower = shiftKeepingSticky(low + ((middle & kLowHalf) << 27), low.like(49));
  const Value product =
      pack(((high + (middle >> 27)) << 5) + lower, x.exponent + y.exponent - biasOf(a.type));
  return orSpecial(product, eq(a, 0) | eq(b, 0), eq(abs(a), kInfinity) | eq(abs(b), kInfinity), a, b);
}

Value divideFloats(Value a, Value b) {
  const Unpacked x = unpack(a);
  const Unpacked y = unpack(b);
  const Value digits =
      findDigits(x.digits, fractionBits(a.type) + kExtraDigits + 2, [&](Value, Value) { return y.digits; });
  const Value quotient = pack(digits, x.exponent - y.exponent + (biasOf(a.type) - 1));
  return orSpecial(quotient, eq(a, 0) | eq(abs(b), kInfinity), eq(b, 0) | eq(abs(a), kInfinity), a, b);
}

Value rootOfFloat(Value a) {
  const Unpacked x = unpack(a);
  const Value power = x.exponent - biasOf(a.type);
  const Value digits =
      findDigits(x.digits << ((power & 1) + kExtraDigits), fractionBits(a.type) + kExtraDigits + 1,
                 [](Value found, Value digit) { return found + found + digit; });
  const Value root = pack(digits, (power >> 1) + biasOf(a.type));
  return select(a < 0, a.like(kNan), select((a > 0) & (a < kInfinity), root, a));
}

}  // namespace tirc::hexagon
