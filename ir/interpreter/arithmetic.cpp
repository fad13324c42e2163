#include "tirc/ir/interpreter/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tirc/ir/diagnostic.h"

namespace tirc {
namespace {

template <class T>
bool compare(Op op, T a, T b) {
  switch (op) {
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    default: return a >= b;
  }
}

double applyToFloats(Op op, double a, double b, DType type) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::FloorDiv: return std::floor(roundFloat(a / b, type));
    case Op::FloorMod: return a - roundFloat(std::floor(roundFloat(a / b, type)) * b, type);
    // The C library's fmin and fmax do not ignore a signalling NaN.
    case Op::Min: return std::isnan(a) || b < a ? b : a;
    case Op::Max: return std::isnan(a) || b > a ? b : a;
    case Op::Abs: return std::fabs(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Rsqrt: return 1 / std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Exp10: return std::pow(10.0, a);
    case Op::Log: return std::log(a);
    case Op::Log2: return std::log2(a);
    case Op::Log10: return std::log10(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Pow: return std::pow(a, b);
    case Op::Sigmoid: return static_cast<double>(1 / (1 + std::exp(-static_cast<long double>(a))));
    case Op::Erf: return std::erf(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Atan2: return std::atan2(a, b);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    case Op::Hypot: return std::hypot(a, b);
    case Op::Mod:
    case Op::Fmod: return std::fmod(a, b);
    case Op::CopySign: return std::copysign(a, b);
    default: internalError("an operator that floats do not have");
  }
}

uint64_t divide(Op op, int64_t a, int64_t b, bool isSigned) {
  const bool wantsQuotient = op == Op::Div || op == Op::FloorDiv;
  if (b == 0) return 0;
  if (!isSigned) return wantsQuotient ? static_cast<uint64_t>(a) / b : static_cast<uint64_t>(a) % b;
  if (b == -1) return wantsQuotient ? -static_cast<uint64_t>(a) : 0;
  const int64_t remainder = a % b;
  const bool stepsDown =
      (op == Op::FloorDiv || op == Op::FloorMod) && remainder != 0 && (remainder < 0) != (b < 0);
  if (wantsQuotient) return a / b - (stepsDown ? 1 : 0);
  return remainder + (stepsDown ? b : 0);
}

uint64_t shiftLeft(uint64_t value, uint64_t count) { return count < 64 ? value << count : 0; }
int64_t shiftRight(int64_t value, uint64_t count) { return value >> std::min<uint64_t>(count, 63); }

uint64_t multiplyFixedPoint(uint64_t x, uint64_t y, uint64_t left, uint64_t right) {
  return shiftRight(static_cast<int64_t>(shiftLeft(x, left) * y + shiftLeft(1, right - 1)), right);
}

uint64_t applyToIntegers(Op op, const Operation::Operands& operands, DType type) {
  const auto at = [&](size_t index) { return static_cast<uint64_t>(operands[index].integer); };
  const uint64_t a = at(0);
  const uint64_t b = at(1);
  const int64_t signedA = operands[0].integer;
  const int64_t signedB = operands[1].integer;
  const bool isLess = type.isSigned() ? signedA < signedB : a < b;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div:
    case Op::Mod:
    case Op::FloorDiv:
    case Op::FloorMod: return divide(op, signedA, signedB, type.isSigned());
    case Op::Min: return isLess ? a : b;
    case Op::Max: return isLess ? b : a;
    case Op::And:
    case Op::BitAnd: return a & b;
    case Op::Or:
    case Op::BitOr: return a | b;
    case Op::BitXor: return a ^ b;
    case Op::Not:
    case Op::BitNot: return ~a;
    case Op::ShiftLeft: return shiftLeft(a, b);
    case Op::ShiftRight: return type.isSigned() ? shiftRight(signedA, b) : b < 64 ? a >> b : 0;
    case Op::Popcount: return std::popcount(a << (64 - type.bits));
    case Op::CountLeadingZeros: return std::min<int>(std::countl_zero(a << (64 - type.bits)), type.bits);
    case Op::Abs: return type.isSigned() && signedA < 0 ? -a : a;
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round: return a;
    case Op::IsNan: return 0;
    case Op::QMultiplyShift:
      return operands[3].integer > 0 ? multiplyFixedPoint(a, b, at(3), at(2))
                                     : multiplyFixedPoint(a, b, 0, at(2) - at(3));
    case Op::QMultiplyShiftPerAxis: return multiplyFixedPoint(a, b, at(5) != 0 ? at(2) : 0, at(3) + at(4));
    default: internalError("an operator that integers do not have");
  }
}

int64_t saturate(double value, DType type) {
  if (std::isnan(value)) return 0;
  const int valueBits = type.bits - (type.isSigned() ? 1 : 0);
  const double limit = std::ldexp(1.0, valueBits);
  if (value >= limit) return static_cast<int64_t>(~uint64_t{0} >> (64 - valueBits));
  if (type.isSigned()) return static_cast<int64_t>(std::max(value, -limit));
  return static_cast<int64_t>(static_cast<uint64_t>(std::max(value, 0.0)));
}

double integerToFloat(int64_t value, DType from, DType to) {
  const bool isNegative = from.isSigned() && value < 0;
  uint64_t magnitude = isNegative ? -static_cast<uint64_t>(value) : value;
  // Folding the bits that a double lacks into one sticky bit keeps the value from being rounded twice.
  constexpr uint64_t kLostBits = 0x7ff;
  if (to.bits < 64 && magnitude >> 53 != 0 && (magnitude & kLostBits) != 0) {
    magnitude = (magnitude & ~kLostBits) | (kLostBits + 1);
  }
  const double rounded = roundFloat(static_cast<double>(magnitude), to);
  return isNegative ? -rounded : rounded;
}

Number convert(Number value, DType from, DType to) {
  if (to.isBool()) return {from.isFloat() ? value.real != 0 : value.integer != 0};
  if (to.isFloat())
    return {.real = from.isFloat() ? roundFloat(value.real, to) : integerToFloat(value.integer, from, to)};
  return {from.isFloat() ? saturate(value.real, to) : wrap(value.integer, to)};
}

}  // namespace

Number Operation::apply(const Operands& operands) const {
  const Number a = operands[0];
  const Number b = operands[1];
  if (op == Op::Cast) return convert(a, operand, result);
  if (isComparison(op)) {
    if (operand.isFloat()) return {compare(op, a.real, b.real)};
    return {operand.isSigned() ? compare(op, a.integer, b.integer)
                               : compare<uint64_t>(op, a.integer, b.integer)};
  }
  if (!operand.isFloat()) return {wrap(applyToIntegers(op, operands, operand), result)};
  if (op == Op::IsNan) return {std::isnan(a.real)};
  return {.real = roundFloat(applyToFloats(op, a.real, b.real, result), result)};
}

}  // namespace tirc
