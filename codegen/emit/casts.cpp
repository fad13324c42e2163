// Op::Cast. The 16-bit floats are converted with integer arithmetic where the processor has no instruction,
// because LLVM would call helpers that a user's linker may lack.

#include <cmath>

#include "tirc/codegen/backend.h"
#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/emit/operators.h"
#include "tirc/codegen/maths/maths.h"

namespace tirc {
namespace {

constexpr int kExtraHalfDigits = 13;
constexpr int kExtraBFloatDigits = 16;
constexpr uint32_t kSingleInfinity = 0x7f800000;
constexpr uint32_t kHalfInfinity = 0x7c00;
constexpr uint32_t kHalfSmallestNormal = 0x0400;
/// The difference of the two exponent biases, at a float32's exponent.
constexpr uint32_t kRebias = (127 - 15) << 23;

Value dropDigitsToNearestEven(Value bits, int digits) {
  const Value isOdd = (bits >> digits) & 1;
  return (bits + ((1 << (digits - 1)) - 1) + isOdd) >> digits;
}

Value widenShortFloat(Value x) {
  if (x.type.code != TypeCode::BFloat && x.builder->instructions().convertsHalf(x.type)) {
    return convert(kFloat32, x);
  }
  const Value bits = convert(kUInt32, bitsOf(x));
  if (x.type.code == TypeCode::BFloat) return reinterpret(kFloat32, bits << kExtraBFloatDigits);
  const Value magnitude = signedBitsOf(bits & 0x7fff);
  const Value normal = (magnitude << kExtraHalfDigits) + kRebias;
  const Value subnormal = signedBitsOf(convert(kFloat32, magnitude) * 0x1p-24);
  const Value finite = select(magnitude < kHalfSmallestNormal, subnormal, normal);
  const Value wide = select(magnitude >= kHalfInfinity, normal | kSingleInfinity, finite);
  return reinterpret(kFloat32, bitsOf(wide) | ((bits & 0x8000) << 16));
}

Value narrowToShortFloat(DType element, Value x) {
  const Value bits = bitsOf(x);
  Value narrow;
  if (element.code == TypeCode::BFloat) {
    constexpr uint32_t kQuiet = 0x40;
    const Value rounded = dropDigitsToNearestEven(bits, kExtraBFloatDigits);
    narrow = select(isNan(x), (bits >> kExtraBFloatDigits) | kQuiet, rounded);
  } else if (x.builder->instructions().convertsHalf(element.withLanes(x.lanes()))) {
    return convert(element, x);
  } else {
    constexpr uint32_t kQuietNan = 0x7e00;
    const Value magnitude = signedBitsOf(abs(x));
    const Value normal = minOf(dropDigitsToNearestEven(magnitude - kRebias, kExtraHalfDigits), kHalfInfinity);
    // Beside 0.5, a float32's last digit is a subnormal float16's.
    const Value subnormal = signedBitsOf(abs(x) + 0.5) - signedBitsOf(x.like(0.5));
    const Value isSubnormal = magnitude < signedBitsOf(x.like(0x1p-14));
    const Value number = select(isSubnormal, subnormal, normal);
    narrow =
        bitsOf(select(magnitude > kSingleInfinity, number.like(kQuietNan), number)) | ((bits >> 16) & 0x8000);
  }
  return reinterpret(element, convert(kUInt16, narrow));
}

/// An inexact result gets an odd last digit, so that rounding it further equals rounding once.
Value narrowToOdd(Value wide) {
  const Value nearest = convert(kFloat32, wide);
  const Value back = convert(kFloat64, nearest);
  const Value magnitude = abs(wide);
  const Value truncated = bitsOf(nearest) - convert(kUInt32, abs(back) > magnitude);
  return reinterpret(kFloat32, truncated | convert(kUInt32, ne(back, wide)));
}

/// The same for the digits of a 64-bit integer that a float64 lacks.
Value integerToOdd(Value x) {
  if (x.type.bits < 64) return convert(kFloat64, x);
  constexpr int64_t kLost = 0x7ff;
  const Value odd = (x | ((x & kLost) + kLost)) & ~kLost;
  const Value isLarge = bitsOf(x.type.isSigned() ? x ^ (x >> 63) : x) >= (int64_t{1} << 53);
  return convert(kFloat64, select(isLarge, odd, x));
}

Value saturateToInteger(DType element, Value x) {
  const int valueBits = element.bits - (element.isSigned() ? 1 : 0);
  const double limit = std::ldexp(1.0, valueBits);
  const Value number = element.isSigned() ? select(isNan(x), x.like(0), x) : x;
  const Value raised = extremumWithNumber(Op::Max, number, x.like(element.isSigned() ? -limit : 0));
  if (valueBits < 32 && valueBits <= fractionBits(x.type)) {
    return convert(element, convert(kInt32, extremumWithNumber(Op::Min, raised, x.like(limit - 1))));
  }
  const Value inRange = convert(element, raised);
  return select(x >= limit, inRange.like(~uint64_t{0} >> (64 - valueBits)), inRange);
}

}  // namespace

bool castLoopsOverLanes(const Builder& builder, DType from, DType to) {
  const Instructions& instructions = builder.instructions();
  const bool isNative = from.code == TypeCode::Float && to.code == TypeCode::Float &&
                        from.bits + to.bits == 16 + 32 &&
                        instructions.convertsHalf(kFloat16.withLanes(from.lanes));
  return from.isVector() && !isNative &&
         (instructions.loopsOverLanes(Op::Cast, from) || instructions.loopsOverLanes(Op::Cast, to));
}

Value castTo(DType element, Value x) {
  element = element.element();
  if (element == x.type.element()) return x;
  if (castLoopsOverLanes(*x.builder, x.type, element.withLanes(x.lanes()))) {
    return forEachLane({x}, element,
                       [&](const std::vector<Value>& lane) { return castTo(element, lane[0]); });
  }
  if (x.type.isFloat() && x.type.bits == 16) return castTo(element, widenShortFloat(x));
  if (element.isBool()) return ne(x, 0);
  if (element.isFloat() && element.bits == 16) {
    // An integer that a float32 would round is beyond the range of float16.
    if (!x.type.isFloat())
      x = element == kFloat16 || x.type.bits <= 16 ? convert(kFloat32, x) : integerToOdd(x);
    return narrowToShortFloat(element, x.type.bits == 64 ? narrowToOdd(x) : x);
  }
  return x.type.isFloat() && element.isInteger() ? saturateToInteger(element, x) : convert(element, x);
}

}  // namespace tirc
