#include "tirc/ir/build.h"

#include <cmath>
#include <limits>

namespace tirc {
namespace {

/// The constant of an integer or bool, or of a broadcast of one.
std::optional<int64_t> laneConstant(const Expr& expr) {
  return expr.op() == Op::Broadcast ? expr[0].constant() : expr.constant();
}

bool isLess(int64_t a, int64_t b, DType type) {
  return type.isSigned() ? a < b : static_cast<uint64_t>(a) < static_cast<uint64_t>(b);
}

int64_t divideConstants(Op op, int64_t a, int64_t b, DType type) {
  bool wantsQuotient = op == Op::Div || op == Op::FloorDiv;
  if (b == 0) return 0;
  if (!type.isSigned()) {
    auto x = static_cast<uint64_t>(a);
    auto y = static_cast<uint64_t>(b);
    return static_cast<int64_t>(wantsQuotient ? x / y : x % y);
  }
  if (b == -1 || op == Op::FloorDiv || op == Op::FloorMod)
    return wantsQuotient ? floorDiv(a, b) : floorMod(a, b);
  return wantsQuotient ? a / b : a % b;
}

/// The result before it is wrapped into its type.
std::optional<int64_t> foldConstants(Op op, int64_t a, int64_t b, DType type) {
  auto x = static_cast<uint64_t>(a);
  auto y = static_cast<uint64_t>(b);
  switch (op) {
    case Op::Add: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::Div:
    case Op::Mod:
    case Op::FloorDiv:
    case Op::FloorMod: return divideConstants(op, a, b, type);
    case Op::Min: return isLess(a, b, type) ? a : b;
    case Op::Max: return isLess(a, b, type) ? b : a;
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return isLess(a, b, type);
    case Op::Le: return !isLess(b, a, type);
    case Op::Gt: return isLess(b, a, type);
    case Op::Ge: return !isLess(a, b, type);
    case Op::And:
    case Op::BitAnd: return a & b;
    case Op::Or:
    case Op::BitOr: return a | b;
    case Op::BitXor: return a ^ b;
    case Op::ShiftLeft: return y >= type.bits ? 0 : x << y;
    case Op::ShiftRight:
      if (type.isSigned()) return a >> std::min<uint64_t>(y, 63);
      return y >= type.bits ? 0 : x >> y;
    default: return std::nullopt;
  }
}

/// Null when no identity applies.
Expr foldIdentity(Op op, const Expr& a, const Expr& b) {
  std::optional<int64_t> left = laneConstant(a);
  std::optional<int64_t> right = laneConstant(b);
  switch (op) {
    case Op::Add:
    case Op::BitOr:
    case Op::BitXor: return left == 0 ? b : right == 0 ? a : Expr();
    case Op::Sub:
    case Op::ShiftLeft:
    case Op::ShiftRight: return right == 0 ? a : Expr();
    case Op::Mul:
    case Op::And: return left == 1 || right == 0 ? b : right == 1 || left == 0 ? a : Expr();
    case Op::Or: return left == 0 || right == 1 ? b : right == 0 || left == 1 ? a : Expr();
    case Op::Div:
    case Op::FloorDiv: return right == 1 || left == 0 ? a : Expr();
    case Op::Mod:
    case Op::FloorMod: return right == 1 || left == 0 ? constantOf(0, a.type()) : Expr();
    default: return {};
  }
}

Expr castInteger(DType type, int64_t value, DType from) {
  if (type.isBool()) return boolImm(value != 0);
  if (type.isInteger()) return intImm(value, type);
  // A double holds these exactly, so the value is rounded only once.
  constexpr int64_t kExact = int64_t{1} << 53;
  bool isExact = value <= kExact && value >= (from.isSigned() ? -kExact : 0);
  return type.isFloat() && isExact ? floatImm(static_cast<double>(value), type) : Expr();
}

Expr castFloat(DType type, double value) {
  if (type.isBool()) return boolImm(value != 0);
  if (type.isFloat()) return floatImm(value, type);
  if (!type.isInteger()) return {};
  if (std::isnan(value)) return intImm(0, type);
  double limit = std::ldexp(1.0, type.bits - (type.isSigned() ? 1 : 0));
  if (value >= limit) return highestValue(type);
  if (value <= (type.isSigned() ? -limit : 0)) return lowestValue(type);
  return intImm(value < 0 ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value)),
                type);
}

double largestFloat(DType type) {
  if (type.code == TypeCode::BFloat) return 0x1.FEp127;
  if (type.bits == 16) return 65504;
  return type.bits == 32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

Expr choose(Op op, const Expr& condition, const Expr& then, const Expr& otherwise) {
  DType type = commonType(then.type(), otherwise.type());
  if (condition.type().isVector()) type = type.withLanes(condition.type().lanes);
  if (std::optional<int64_t> known = laneConstant(condition)) return cast(type, *known ? then : otherwise);
  return call(op, type, {condition, cast(type, then), cast(type, otherwise)});
}

void addConjuncts(const Expr& condition, std::vector<Expr>& parts) {
  if (!condition || laneConstant(condition) == 1) return;
  if (condition.op() != Op::And) {
    parts.push_back(condition);
    return;
  }
  for (const Expr& operand : condition.operands()) addConjuncts(operand, parts);
}

}  // namespace

DType commonType(DType a, DType b) {
  if (a == b) return a;
  int lanes = std::max(a.lanes, b.lanes);
  DType wider = a.bits >= b.bits ? a : b;
  if (a.isFloat() != b.isFloat()) {
    wider = a.isFloat() ? a : b;
  } else if (a.bits == b.bits && a.code != b.code) {
    wider = a.isFloat() ? kFloat32 : a.isUnsigned() ? a : b;
  }
  return wider.withLanes(lanes);
}

Expr constantOf(int64_t value, DType type) {
  DType element = type.element();
  return broadcast(type.isFloat() ? floatImm(static_cast<double>(value), element) : intImm(value, element),
                   type.lanes);
}

Expr lowestValue(DType type) {
  if (type.isFloat()) return broadcast(floatImm(-largestFloat(type), type.element()), type.lanes);
  return constantOf(type.isSigned() ? std::numeric_limits<int64_t>::min() >> (64 - type.bits) : 0, type);
}

Expr highestValue(DType type) {
  if (type.isFloat()) return broadcast(floatImm(largestFloat(type), type.element()), type.lanes);
  return constantOf(type.isSigned() ? std::numeric_limits<int64_t>::max() >> (64 - type.bits) : -1, type);
}

Expr cast(DType type, const Expr& value) {
  DType from = value.type();
  if (from == type) return value;
  if (type.isVector() && !from.isVector()) return broadcast(cast(type.element(), value), type.lanes);
  if (value.op() == Op::Broadcast && from.lanes == type.lanes) return cast(type, value[0]);
  Expr folded;
  if (const auto* integer = value.as<IntImm>()) folded = castInteger(type, integer->value, from);
  if (const auto* real = value.as<FloatImm>()) folded = castFloat(type, real->value);
  return folded ? folded : call(Op::Cast, type, {value});
}

Expr broadcast(const Expr& value, int lanes) {
  return value.type().lanes == lanes ? value : call(Op::Broadcast, value.type().withLanes(lanes), {value});
}

Expr ramp(const Expr& base, const Expr& stride, int lanes) {
  if (lanes == 1) return base;
  DType type = commonType(base.type(), stride.type());
  return call(Op::Ramp, type.withLanes(lanes), {cast(type, base), cast(type, stride)});
}

Expr binary(Op op, const Expr& a, const Expr& b) {
  DType type = commonType(a.type(), b.type());
  if (a.type() != type || b.type() != type) return binary(op, cast(type, a), cast(type, b));
  DType result = isComparison(op) ? kBool.withLanes(type.lanes) : type;
  if (type.isInteger() || type.isBool()) {
    std::optional<int64_t> left = laneConstant(a);
    std::optional<int64_t> right = laneConstant(b);
    if (left && right) {
      if (std::optional<int64_t> value = foldConstants(op, *left, *right, type))
        return constantOf(*value, result);
    } else if (left || right) {
      if (Expr folded = foldIdentity(op, a, b)) return folded;
    }
  }
  return call(op, result, {a, b});
}

Expr logicalNot(const Expr& condition) {
  if (std::optional<int64_t> known = laneConstant(condition))
    return constantOf(*known == 0, condition.type());
  return condition.op() == Op::Not ? condition[0] : call(Op::Not, condition.type(), {condition});
}

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return choose(Op::Select, condition, then, otherwise);
}

Expr ifThenElse(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return choose(Op::IfThenElse, condition, then, otherwise);
}

Expr refold(const Expr& expr, std::vector<Expr> operands) {
  Op op = expr.op();
  bool isBitwise = op >= Op::BitAnd && op <= Op::ShiftRight && op != Op::BitNot;
  if ((op >= Op::Add && op <= Op::Or) || isBitwise) return binary(op, operands[0], operands[1]);
  switch (op) {
    case Op::Not: return logicalNot(operands[0]);
    case Op::Cast: return cast(expr.type().withLanes(operands[0].type().lanes), operands[0]);
    case Op::Select:
    case Op::IfThenElse: return choose(op, operands[0], operands[1], operands[2]);
    case Op::Ramp: return ramp(operands[0], operands[1], expr.type().lanes);
    case Op::Broadcast: return broadcast(operands[0], expr.type().lanes);
    default: return withOperands(expr, std::move(operands));
  }
}

Expr numberBeside(const Expr& other, int64_t value) {
  DType type = other.type().element();
  return constantOf(value, type == kInt32 && wrapToType(value, type) != value ? kInt64 : type);
}

Expr both(const Expr& a, const Expr& b) { return !a ? b : !b ? a : binary(Op::And, a, b); }

Expr either(const Expr& a, const Expr& b) { return binary(Op::Or, a, b); }

Expr allOf(const std::vector<Expr>& conditions) {
  Expr result;
  for (const Expr& condition : conditions) result = both(result, condition);
  return result ? result : boolImm(true);
}

Expr anyOf(const std::vector<Expr>& conditions) {
  Expr result = boolImm(false);
  for (const Expr& condition : conditions) result = either(result, condition);
  return result;
}

std::vector<Expr> conjuncts(const Expr& condition) {
  std::vector<Expr> parts;
  addConjuncts(condition, parts);
  return parts;
}

Range rangeOf(const Expr& extent) { return {constantOf(0, extent.type()), extent}; }

Range pointAt(const Expr& index) { return {index, constantOf(1, index.type().element())}; }

Expr contains(const Range& range, const Expr& value) {
  return both(le(range.min, value), lt(value, range.min + range.extent));
}

Region wholeRegion(const Buffer& buffer) {
  Region region{buffer};
  for (const Expr& extent : buffer->shape) region.ranges.push_back(rangeOf(extent));
  return region;
}

int64_t floorDiv(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t floorMod(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

}  // namespace tirc
