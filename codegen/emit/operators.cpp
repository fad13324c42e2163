#include "tirc/codegen/emit/operators.h"

#include <algorithm>
#include <bit>

#include "tirc/codegen/backend.h"
#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/maths/maths.h"

namespace tirc {
namespace {

using Values = std::vector<Value>;

std::optional<int64_t> uniformConstant(Value x) {
  const auto lanes = constantLanes(x);
  const bool isUniform = lanes && std::count(lanes->begin(), lanes->end(), lanes->front()) == lanes->size();
  return isUniform ? std::optional(lanes->front()) : std::nullopt;
}

/// `b` is neither 0 nor -1.
Value divideSafely(Op op, Value a, Value b) {
  const bool wantsQuotient = op == Op::Div || op == Op::FloorDiv;
  const bool floors = a.type.isSigned() && (op == Op::FloorDiv || op == Op::FloorMod);
  if (!floors) return wantsQuotient ? a / b : a % b;
  if (const int64_t divisor = uniformConstant(b).value_or(0); divisor > 0) {
    if (std::has_single_bit<uint64_t>(divisor)) {
      return wantsQuotient ? a >> std::countr_zero<uint64_t>(divisor) : a & (divisor - 1);
    }
    // For a negative a, floor(a / b) is ~(~a / b).
    const Value sign = a >> (a.type.bits - 1);
    const Value quotient = signedBitsOf(bitsOf(a ^ sign) / divisor) ^ sign;
    return wantsQuotient ? quotient : a - quotient * b;
  }
  const Value quotient = a / b;
  const Value remainder = a - quotient * b;
  const Value stepsDown = ne(remainder, 0) & ((remainder ^ b) < 0);
  return wantsQuotient ? quotient - convert(a.type, stepsDown) : select(stepsDown, remainder + b, remainder);
}

Value divide(Op op, Value a, Value b) {
  b = frozen(b);
  const bool wantsQuotient = op == Op::Div || op == Op::FloorDiv;
  const Value isSpecial = a.type.isSigned() ? bitsOf(b + 1) <= 1 : eq(b, 0);
  const Value ordinary = divideSafely(op, a, select(isSpecial, b.like(1), b));
  if (uniformConstant(isSpecial) == 0) return ordinary;
  return select(isSpecial, wantsQuotient ? a * b : a.like(0), ordinary);
}

Value shift(Op op, Value x, Value count) {
  const int last = x.type.bits - 1;
  const Value fits = bitsOf(count) <= last;
  if (uniformConstant(fits) == 1) return instruction(op, x, count);
  if (op == Op::ShiftRight && x.type.isSigned()) return x >> signedBitsOf(minOf(bitsOf(count), last));
  return select(fits, instruction(op, x, count), x.like(0));
}

/// `(x << left) * y >> right` in 64 bits, rounded half up.
Value multiplyFixedPoint(Value x, Value y, Value left, Value right) {
  const Value half = shift(Op::ShiftLeft, x.like(1), right - 1);
  return shift(Op::ShiftRight, shift(Op::ShiftLeft, x, left) * y + half, right);
}

Value multiplyQuantized(Op op, const Values& operands) {
  Values wide;
  for (const Value& operand : operands) wide.push_back(repeat(convert(kInt64, operand), operands[0].lanes()));
  const Value zero = wide[0].like(0);
  if (op == Op::QMultiplyShiftPerAxis) {
    const Value left = select(ne(wide[5], 0), wide[2], zero);
    return convert(operands[0].type, multiplyFixedPoint(wide[0], wide[1], left, wide[3] + wide[4]));
  }
  const Value left = select(wide[3] > 0, wide[3], zero);
  return convert(operands[0].type, multiplyFixedPoint(wide[0], wide[1], left, wide[2] - (wide[3] - left)));
}

Value applyToIntegers(Op op, const Values& operands) {
  const Value a = operands[0];
  const Value b = operands.back();
  Builder& builder = *a.builder;
  const Value no = builder.constant(kBool, 0);
  switch (op) {
    case Op::Div:
    case Op::Mod:
    case Op::FloorDiv:
    case Op::FloorMod: return divide(op, a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Not:
    case Op::BitNot: return ~a;
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(op, a, b);
    case Op::Popcount: return builder.intrinsic("llvm.ctpop", a.type, {a});
    case Op::CountLeadingZeros: return builder.intrinsic("llvm.ctlz", a.type, {a, no});
    case Op::Abs: return a.type.isSigned() ? builder.intrinsic("llvm.abs", a.type, {a, no}) : a;
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round: return a;
    case Op::IsNan: return repeat(no, a.lanes());
    case Op::MulAdd: return a * operands[1] + b;
    case Op::QMultiplyShift:
    case Op::QMultiplyShiftPerAxis: return multiplyQuantized(op, operands);
    default: return instruction(op, a, b);
  }
}

Value applyToWideFloats(Op op, const Values& operands) {
  const Value a = operands[0];
  const Value b = operands.back();
  switch (op) {
    case Op::Min:
    case Op::Max:
      if (const Value native = a.builder->instructions().extremum(op, a, b)) return native;
      // An accumulator is usually `a`, and this way the test for NaN does not wait for it.
      return select(isNan(b), a, extremumWithNumber(op, a, b));
    case Op::Mod: return applyMaths(Op::Fmod, a, b);
    case Op::IsNan: return isNan(a);
    case Op::MulAdd: return mulAdd(a, operands[1], b);
    default:
      if (const Value native = a.builder->instructions().maths(op, a, b)) return native;
      return isMaths(op) ? applyMaths(op, a, b) : instruction(op, a, b);
  }
}

/// A float32 has over twice the digits of a 16-bit float, so rounding through it equals rounding once.
Value applyToShortFloats(Op op, const Values& operands) {
  const Value a = operands[0];
  const Value b = operands.back();
  constexpr int kSign = 0x8000;
  if (op == Op::Abs) return reinterpret(a.type, bitsOf(a) & ~kSign);
  if (op == Op::MulAdd) return applyOperator(Op::Add, {applyOperator(Op::Mul, {a, operands[1]}), b});
  if (a.type.element() == kFloat16) {
    const Instructions& instructions = a.builder->instructions();
    if (instructions.computesHalf(op, a.type)) return instruction(op, a, b);
    if (op == Op::Min || op == Op::Max) {
      if (const Value native = instructions.extremum(op, a, b)) return native;
    }
  }
  Values wide;
  for (const Value& operand : operands) wide.push_back(castTo(kFloat32, operand));
  const Value result = applyToWideFloats(op, wide);
  return result.type.isBool() ? result : castTo(a.type, result);
}

}  // namespace

Value applyOperator(Op op, const Values& operands) {
  const Value a = operands[0];
  const Value b = operands.back();
  // A constant divisor becomes a multiplication, which the lanes of a loop would not know.
  const bool dividesByConstant =
      op >= Op::Div && op <= Op::FloorMod && a.type.bits < 64 && uniformConstant(b);
  if (a.type.isVector() && !dividesByConstant && a.builder->instructions().loopsOverLanes(op, a.type)) {
    const DType result = isComparison(op) || op == Op::IsNan ? kBool : a.type.element();
    return forEachLane(operands, result, [&](const Values& lane) { return applyOperator(op, lane); });
  }
  if (!a.type.isFloat()) return applyToIntegers(op, operands);
  if (op == Op::FloorDiv || op == Op::FloorMod) {
    const Value quotient = applyOperator(Op::Floor, {applyOperator(Op::Div, operands)});
    return op == Op::FloorDiv ? quotient : applyOperator(Op::Sub, {a, applyOperator(Op::Mul, {quotient, b})});
  }
  return a.type.bits == 16 ? applyToShortFloats(op, operands) : applyToWideFloats(op, operands);
}

Value extremumWithNumber(Op op, Value x, Value number) {
  if (const Value native = x.builder->instructions().extremum(op, x, number)) return native;
  return select(applyOperator(op == Op::Min ? Op::Lt : Op::Gt, {x, number}), x, number);
}

Value wideningDot(Value sum, Value a, Value b) {
  Builder& builder = *sum.builder;
  const Instructions& instructions = builder.instructions();
  const auto addRuns = [&](Value terms) {
    return sum + reduceLanes(terms, sum.lanes(), [](Value x, Value y) { return x + y; });
  };
  if (sum.type.bits == 32) {
    if (const Value native = instructions.dot(sum, a, b)) return native;
    // A run that is longer than an instruction's is that instruction into more lanes.
    const int run = a.lanes() / sum.lanes();
    for (const int terms : {4, 2}) {
      if (run <= terms || run % terms != 0) continue;
      const Value zero = builder.constant(sum.type.withLanes(a.lanes() / terms), 0);
      if (const Value partial = instructions.dot(zero, a, b)) return addRuns(partial);
    }
  }
  const Value left = convert(sum.type, a);
  return addRuns(left * convert(sum.type, b));
}

}  // namespace tirc
