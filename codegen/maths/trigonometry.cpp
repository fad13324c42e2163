#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/maths/coefficients.h"
#include "tirc/codegen/maths/functions.h"

namespace tirc::maths {
namespace {

using std::numbers::pi;
using Values = Builder::Values;

/// Payne and Hanek's reduction of a finite float64 of at least 1: x = (4 k + quadrant) pi / 2 + r. Only 192
/// digits of 2 / pi matter to it, and x's exponent says which. Stores the quadrant and gives r.
Value reduceExactly(Value x, Value quadrant) {
  Builder& builder = *x.builder;
  constexpr DType kWindow = kUInt8.withBits(192);
  constexpr int64_t kLeadingOne = int64_t{1} << 52;
  const Value bits = bitsOf(x);
  // The digit of the table that, times x's last digit, lands 190 places after the point.
  const Value position = (1216 - 190 + 1075) - (bits >> 52);
  const Value firstByte = (position + 7) >> 3;
  const Value digits = ((bits & (kLeadingOne - 1)) | kLeadingOne) << ((firstByte << 3) - position);
  const Value table = builder.constantData({reinterpret_cast<const char*>(kTwoOverPi), sizeof kTwoOverPi});
  const Value window =
      builder.load(kWindow, {builder.advance(table, convert(builder.indexType(), firstByte)), 1});
  const Value turns = window * convert(kWindow, digits);

  const Value fraction = signedBitsOf(turns << 2);
  const Value isNegative = fraction < 0;
  builder.store(convert(kUInt32, turns >> 190) + convert(kUInt32, isNegative), quadrant);
  const Value magnitude = bitsOf(select(isNegative, -fraction, fraction)) >> 64;
  const Value angle = magnitude * convert(kWindow, builder.constant(kUInt64, kFixedHalfPi));
  Value r = x.like(0);
  for (const int shift : {36, 88, 140}) {
    r = r * 0x1p-52 + convert(kFloat64, convert(kInt64, angle >> shift) & (kLeadingOne - 1));
  }
  return select(isNegative, -r, r) * 0x1p-51;
}

/// Op::Sin, Cos or Tan of `quadrant * pi / 2 + r`.
Value circularOfReduced(Op op, Value r, Value quadrant) {
  const Value z = r * r;
  const Value sine = mulAdd(polynomial(z, kSin) * z, r, r);
  const Value cosine = mulAdd(polynomial(z, kCos), z, r.like(1));
  if (op == Op::Cos) quadrant = quadrant + 1;
  const Value isOdd = ne(quadrant & 1, 0);
  const Value chosen = select(isOdd, cosine, sine);
  if (op == Op::Tan) return chosen / select(isOdd, -sine, cosine);
  return flipSign(chosen, quadrant >> 1 << (r.type.bits - 1));
}

Value circularOfHuge(Op op, Value a) {
  Builder& builder = *a.builder;
  const std::string name = fmt::format("tirc.huge_{}", opInfo(op).name);
  return convert(
      a.type, builder.callHelper(name, kFloat64, {convert(kFloat64, a)}, [&](const Values& params) {
        const Value quadrant = builder.stackSlot(4, 4);
        const Value r = reduceExactly(params[0], quadrant);
        const Value result = circularOfReduced(op, r, convert(kUInt64, builder.load(kUInt32, quadrant)));
        return select(params[0] < kInfinity, result, r.like(kNan));
      }));
}

/// `multiple * pi / 2 + x`, with the digits of pi that one float lacks.
Value quarterTurnsPlus(double multiple, Value x) {
  const std::vector<double> parts = kHalfPi.of(x.type);
  return (x + multiple * parts[1]) + multiple * parts[0];
}

struct Arcsine {
  Value isLarge;
  /// asin(|x|) for a small x, and else half of acos(|x|).
  Value angle;
};

Arcsine arcsine(Value x) {
  const Value a = abs(x);
  const Value isLarge = a > 0.5;
  const Value halfRest = (1 - a) * 0.5;
  const Value z = select(isLarge, halfRest, a * a);
  const Value s = select(isLarge, sqrt(halfRest), a);
  return {isLarge, mulAdd(polynomial(z, kAsin) * z, s, s)};
}

/// The angle of the point (b, a), where neither is negative.
Value firstQuadrantAngle(Value a, Value b) {
  const Value isSteep = a > b;
  const Value smaller = select(isSteep, b, a);
  const Value quotient = smaller / select(isSteep, a, b);
  const Value forEqual = select(eq(a, 0), a, a.like(1));
  const Value t = select(eq(a, b), forEqual, quotient);
  const Value z = t * t;
  const Value angle = mulAdd(polynomial(z, kAtan) * z, t, t);
  return select(isSteep, quarterTurnsPlus(1, -angle), angle);
}

}  // namespace

Value circular(Op op, Value x) {
  Builder& builder = *x.builder;
  const bool fuses = builder.instructions().fuses(x.type);
  // The tangent magnifies the error that the longer reduction adds.
  if (op == Op::Tan && isSingle(x) && !fuses) return convert(kFloat32, circular(op, convert(kFloat64, x)));
  const Value a = abs(x);
  const Whole n = nearestWhole(a, 2 / pi);
  const Value ordinary =
      circularOfReduced(op, subtractMultiple(a, n.real, fuses ? kHalfPi : kShortHalfPi), n.bits);
  const Value isHuge = a > byPrecision(x, fuses ? 1e5 : 6000, 1e6);
  const auto withHugeLanes = [&] {
    return forEachLane({a, isHuge, ordinary}, x.type.element(), [&](const Values& lane) {
      return builder.choose(lane[1], [&] { return circularOfHuge(op, lane[0]); }, [&] { return lane[2]; });
    });
  };
  const Value result =
      builder.choose(anyLane(isHuge), withHugeLanes, [&] { return ordinary; }, Likelihood::Rare);
  return op == Op::Cos ? result : flipSign(result, signBit(x));
}

Value asin(Value x) {
  const auto [isLarge, angle] = arcsine(x);
  return copySign(select(isLarge, quarterTurnsPlus(1, angle * -2), angle), x);
}

Value acos(Value x) {
  const auto [isLarge, angle] = arcsine(x);
  const Value doubled = angle + angle;
  const Value forNegative = quarterTurnsPlus(2, -doubled);
  const Value forLarge = select(x < 0, forNegative, doubled);
  return select(isLarge, forLarge, quarterTurnsPlus(1, -copySign(angle, x)));
}

Value atan(Value x) { return copySign(firstQuadrantAngle(abs(x), x.like(1)), x); }

Value atan2(Value y, Value x) {
  const Value height = abs(y);
  const Value angle = firstQuadrantAngle(height, abs(x));
  const Value mirrored = quarterTurnsPlus(2, -angle);
  return copySign(select(signedBitsOf(x) < 0, mirrored, angle), y);
}

}  // namespace tirc::maths
