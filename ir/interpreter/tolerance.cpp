#include "tirc/ir/interpreter/tolerance.h"

#include <algorithm>
#include <bit>

namespace tirc::interpreter {
namespace {

/// 4 for the compiled function, and the rest for the C library's and for the rounding of its result.
constexpr double kMathsUlps = 6;

bool isApproximate(Op op) { return op >= Op::Rsqrt && op <= Op::Hypot; }

/// Whether the extremes over a box of operands lie at its corners, or near enough. Away from its poles, each
/// float function is monotonic, or symmetric around an extreme so that the far corner moves it the most.
bool isBoundedByCorners(const Operation& operation, std::span<const Value> operands) {
  const auto reachesZero = [&](size_t index) {
    return operands[index].tolerance > 0 &&
           distance(operation.operand, operands[index].number, {}) <= operands[index].tolerance;
  };
  if (operation.result.isBool() && operation.op == Op::Cast) return !reachesZero(0);
  switch (operation.op) {
    case Op::Div:
    case Op::FloorDiv: return !reachesZero(1);
    case Op::Pow:
    case Op::Atan2: return !reachesZero(0);
    case Op::Sin:
    case Op::Cos: return operands[0].tolerance < 1;
    case Op::Tan: return operands[0].tolerance < std::fabs(std::cos(operands[0].number.real));
    case Op::Mod:
    case Op::FloorMod:
    case Op::Fmod: return false;
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Min:
    case Op::Max:
    case Op::Abs:
    case Op::Cast: return true;
    default: return operation.operand.isFloat();
  }
}

Number displaced(DType type, Value value, double direction) {
  if (value.tolerance == 0) return value.number;
  if (type.isFloat()) {
    // Outward, since a float64's tolerance can be less than the gap to its neighbour.
    const double moved = value.number.real + direction * value.tolerance;
    return {.real = std::isinf(moved) ? moved : std::nextafter(moved, direction * kUnbounded)};
  }
  const Number step =
      Operation{Op::Cast, kInt64, kFloat64}.apply({Number{.real = direction * value.tolerance}});
  return {wrap(static_cast<uint64_t>(value.number.integer) + step.integer, type)};
}

/// Whether an integer result may wrap at some corner of its operands' box, and so lie anywhere.
bool mayWrap(const Operation& operation, std::span<const Value> operands) {
  if (!operation.operand.isInteger()) return false;
  const auto fits = [](double number, DType type) {
    const double limit = std::ldexp(1.0, type.bits - (type.isSigned() ? 1 : 0));
    return !type.isInteger() || (number < limit && number >= (type.isSigned() ? -limit : 0));
  };
  for (unsigned corner = 0; corner < 1U << operands.size(); ++corner) {
    std::array<double, 2> moved{};
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t bits = operands[i].number.integer;
      moved[i] = operation.operand.isSigned() ? static_cast<double>(bits)
                                              : static_cast<double>(static_cast<uint64_t>(bits));
      moved[i] += (corner >> i & 1) != 0 ? operands[i].tolerance : -operands[i].tolerance;
      if (!fits(moved[i], operation.operand)) return true;
    }
    const double exact = operation.op == Op::Add   ? moved[0] + moved[1]
                         : operation.op == Op::Sub ? moved[0] - moved[1]
                         : operation.op == Op::Mul ? moved[0] * moved[1]
                         : operation.op == Op::Abs ? std::fabs(moved[0])
                                                   : moved[0];
    if (!fits(exact, operation.result)) return true;
  }
  return false;
}

double inheritedTolerance(const Operation& operation, std::span<const Value> operands, Number result) {
  const DType type = operation.operand;
  double total = 0;
  for (const Value& operand : operands) total += operand.tolerance;
  if (total == 0 || total == kUnbounded) return total;
  if (isComparison(operation.op)) {
    const bool hasNan = type.isFloat() && std::isunordered(operands[0].number.real, operands[1].number.real);
    return hasNan || distance(type, operands[0].number, operands[1].number) > total ? 0 : kUnbounded;
  }
  if (!isBoundedByCorners(operation, operands) || mayWrap(operation, operands)) return kUnbounded;
  double farthest = 0;
  for (unsigned corner = 0; corner < 1U << operands.size(); ++corner) {
    Operation::Operands moved{};
    for (size_t i = 0; i < operands.size(); ++i)
      moved[i] = displaced(type, operands[i], (corner >> i & 1) != 0 ? 1 : -1);
    farthest = std::max(farthest, distance(operation.result, operation.apply(moved), result));
  }
  return farthest;
}

/// What a float operation adds to the tolerance that it inherits.
double ownTolerance(const Operation& operation, std::span<const Value> operands, double result,
                    double inherited) {
  const DType type = operation.result;
  const bool isSum = operation.op == Op::Add || operation.op == Op::Sub;
  const bool mayFuse = operation.op == Op::Mul && type.bits >= 32;
  if (!std::isfinite(result)) {
    const bool overflows =
        mayFuse && std::isfinite(operands[0].number.real) && std::isfinite(operands[1].number.real);
    return overflows ? kUnbounded : 0;
  }
  const double slack = roundingSlack(std::fabs(result) + inherited, type);
  if (isApproximate(operation.op)) return kMathsUlps * slack;
  if (inherited > 0) return isSum || mayFuse ? slack : 0;
  if (!mayFuse) return 0;
  // A fused product is never rounded, so it differs from ours by exactly our rounding error.
  const double a = operands[0].number.real;
  const double b = operands[1].number.real;
  return std::fabs(type.bits == 32 ? a * b - result : std::fma(a, b, -result));
}

double lowestBit(double value) {
  const auto bits = std::bit_cast<uint64_t>(std::fabs(value));
  const bool isPowerOfTwo = bits << 12 == 0;
  return std::fabs(value) - (isPowerOfTwo ? 0 : std::bit_cast<double>(bits & (bits - 1)));
}

}  // namespace

double distance(DType type, Number a, Number b) {
  if (!type.isFloat()) {
    const bool isLess = type.isSigned() ? a.integer < b.integer
                                        : static_cast<uint64_t>(a.integer) < static_cast<uint64_t>(b.integer);
    const uint64_t difference = static_cast<uint64_t>(a.integer) - b.integer;
    return static_cast<double>(isLess ? -difference : difference);
  }
  if (a.real == b.real || (std::isnan(a.real) && std::isnan(b.real))) return 0;
  return std::isunordered(a.real, b.real) ? kUnbounded : std::fabs(a.real - b.real);
}

Value evaluate(const Operation& operation, std::span<const Value> operands, bool addsFreedoms) {
  Operation::Operands numbers{};
  double lowest = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    numbers[i] = operands[i].number;
    lowest = std::min(lowest, operands[i].tolerance);
  }
  const Number result = operation.apply(numbers);
  if (lowest < 0 || !addsFreedoms) return {result, lowest};
  const double inherited = inheritedTolerance(operation, operands, result);
  if (!operation.result.isFloat()) return {result, inherited};
  return {result, inherited + ownTolerance(operation, operands, result.real, inherited)};
}

void Sum::add(Value term) {
  Sum single;
  single.inherited_ = term.tolerance;
  if (std::isfinite(term.number.real) && (term.number.real != 0 || term.tolerance != 0)) {
    single.terms_ = 1;
    single.magnitude_ = std::fabs(term.number.real);
    single.quantum_ = lowestBit(term.number.real);
  }
  add(single);
}

void Sum::add(const Sum& other) {
  const bool isUnwritten = inherited_ < 0 || other.inherited_ < 0;
  inherited_ = isUnwritten ? std::min(inherited_, other.inherited_) : inherited_ + other.inherited_;
  if (other.terms_ == 0) return;
  quantum_ = terms_ == 0 ? other.quantum_ : std::min(quantum_, other.quantum_);
  terms_ += other.terms_;
  magnitude_ += other.magnitude_;
}

// In any order, n terms are added with an error of at most (n - 1) u sum |x|, with no condition on n
// (Jeannerod and Rump, "Improved error bounds for inner products in floating-point arithmetic", 2013).
double Sum::tolerance(DType type) const {
  if (inherited_ < 0 || terms_ == 0) return inherited_;
  const FloatFormat format = formatOf(type);
  const bool fitsExactly = magnitude_ * format.roundoff < quantum_ && magnitude_ <= format.largest;
  if (inherited_ == 0 && (terms_ <= 2 || fitsExactly)) return 0;
  return inherited_ + std::max(terms_ - 1, 1.0) * roundingSlack(magnitude_ + inherited_, type);
}

}  // namespace tirc::interpreter
