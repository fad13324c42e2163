// Python's operators on its own values, and TVMScript's typing rules once an operand is an expression.

#include <algorithm>
#include <cmath>

#include "llvm/Support/MathExtras.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/library.h"

namespace tirc::python {
namespace {

bool isInteger(const Value& value) { return value.as<int64_t>() || value.as<bool>(); }
bool isNumber(const Value& value) { return isInteger(value) || value.as<double>(); }
bool isArithmetic(DType type) { return !type.isHandle() && !type.isVoid(); }

Error mismatch(Operator op, const Value& left, const Value& right) {
  return error("wrong-type", "`{}` does not apply to {} and {}", spelling(op), left.describe(),
               right.describe());
}

Error overflow() { return error("too-large", "this integer needs more than 64 bits"); }

void checkDivisor(bool isZero) {
  if (isZero) throw error("division-by-zero", "this divides by zero");
}

int64_t product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (llvm::MulOverflow(a, b, result)) throw overflow();
  return result;
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent == 0) return 1;
  int64_t half = power(base, exponent / 2);
  return product(half, exponent % 2 == 0 ? half : product(half, base));
}

template <class T>
std::optional<Value> compare(Operator op, const T& a, const T& b) {
  switch (op) {
    case Operator::Lt: return Value{a < b};
    case Operator::Le: return Value{a <= b};
    case Operator::Gt: return Value{a > b};
    case Operator::Ge: return Value{a >= b};
    default: return std::nullopt;
  }
}

std::optional<Value> onFloats(Operator op, double a, double b) {
  switch (op) {
    case Operator::Add: return Value{a + b};
    case Operator::Sub: return Value{a - b};
    case Operator::Mul: return Value{a * b};
    case Operator::Pow: return Value{std::pow(a, b)};
    case Operator::Div: checkDivisor(b == 0); return Value{a / b};
    case Operator::FloorDiv: checkDivisor(b == 0); return Value{std::floor(a / b)};
    case Operator::Mod: checkDivisor(b == 0); return Value{a - b * std::floor(a / b)};
    default: return compare(op, a, b);
  }
}

std::optional<Value> onIntegers(Operator op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case Operator::Add:
    case Operator::Sub:
      if (op == Operator::Add ? llvm::AddOverflow(a, b, result) : llvm::SubOverflow(a, b, result))
        throw overflow();
      return Value{result};
    case Operator::Mul: return Value{product(a, b)};
    case Operator::FloorDiv: checkDivisor(b == 0); return Value{b == -1 ? product(a, b) : floorDiv(a, b)};
    case Operator::Mod: checkDivisor(b == 0); return Value{floorMod(a, b)};
    case Operator::ShiftLeft:
    case Operator::ShiftRight:
      if (b < 0) throw error("wrong-type", "a shift's count cannot be negative");
      return Value{op == Operator::ShiftLeft ? product(a, power(2, b)) : a >> std::min<int64_t>(b, 63)};
    case Operator::BitAnd: return Value{a & b};
    case Operator::BitOr: return Value{a | b};
    case Operator::BitXor: return Value{a ^ b};
    case Operator::Pow:
      if (b >= 0) return Value{power(a, b)};
      [[fallthrough]];
    case Operator::Div: return onFloats(op, static_cast<double>(a), static_cast<double>(b));
    default: return compare(op, a, b);
  }
}

/// `"name_%d" % 3`
std::string interpolate(std::string_view pattern, const Value& operand) {
  std::vector<Value> values =
      operand.sequence() && operand.sequence()->isTuple ? operand.toItems() : std::vector{operand};
  std::string text;
  size_t used = 0;
  for (size_t sign = 0; (sign = pattern.find('%')) != std::string_view::npos;) {
    text += pattern.substr(0, sign);
    size_t end = pattern.find_first_not_of("0123456789.", sign + 1);
    if (end == std::string_view::npos || (pattern[end] != '%' && used == values.size())) {
      throw error("bad-argument", "the string has more `%` fields than there are values");
    }
    text += pattern[end] == '%' ? "%" : formatValue(values[used++], pattern.substr(sign + 1, end - sign));
    pattern.remove_prefix(end + 1);
  }
  return text.append(pattern);
}

Value joined(Evaluator& evaluator, const std::vector<const Value*>& parts, const Value& model) {
  if (model.as<std::string>()) {
    std::string text;
    for (const Value* part : parts) {
      evaluator.spend(static_cast<int64_t>(part->toString().size()));
      text += part->toString();
    }
    return {std::move(text)};
  }
  std::vector<Value> items;
  for (const Value* part : parts) {
    for (Value& item : evaluator.itemsOf(*part)) items.push_back(std::move(item));
  }
  return model.sequence()->isTuple ? makeTuple(std::move(items)) : makeList(std::move(items));
}

std::optional<Value> onCollections(Evaluator& evaluator, Operator op, const Value& left, const Value& right) {
  const auto* text = left.as<std::string>();
  if (op == Operator::Mul && left.integer() && !right.integer())
    return onCollections(evaluator, op, right, left);
  if (!text && !left.sequence()) return std::nullopt;
  if (op == Operator::Mul && right.integer()) {
    evaluator.spend(*right.integer());
    return joined(evaluator, std::vector(std::max<int64_t>(*right.integer(), 0), &left), left);
  }
  if (op == Operator::Mod && text) return Value{interpolate(*text, right)};
  if (left.data.index() != right.data.index()) return std::nullopt;
  if (op == Operator::Add) return joined(evaluator, {&left, &right}, left);
  return text ? compare(op, *text, right.toString()) : std::nullopt;
}

bool isMember(Evaluator& evaluator, const Value& item, const Value& container) {
  if (const auto* text = container.as<std::string>()) return text->find(item.toString()) != std::string::npos;
  return std::ranges::any_of(evaluator.itemsOf(container),
                             [&](const Value& known) { return equal(known, item); });
}

/// `Op::None` for an operator that expressions lack.
Op opFor(Operator op) {
  // In the order of `Operator`.
  constexpr Op kOps[] = {Op::Add,      Op::Sub,   Op::Mul,    Op::Div,       Op::FloorDiv,
                         Op::FloorMod, Op::Pow,   Op::None,   Op::ShiftLeft, Op::ShiftRight,
                         Op::BitAnd,   Op::BitOr, Op::BitXor, Op::Eq,        Op::Ne,
                         Op::Lt,       Op::Le,    Op::Gt,     Op::Ge};
  if (op == Operator::And || op == Operator::Or) return op == Operator::And ? Op::And : Op::Or;
  return op <= Operator::Ge ? kOps[static_cast<size_t>(op)] : Op::None;
}

Expr toNumber(const Value& value) {
  Expr expr = value.as<std::string>() ? Expr() : value.toExpr();
  if (!expr || !isArithmetic(expr.type())) throw expected("a number", value);
  return expr;
}

/// Whether a bare number has the same value in `type`, rounding aside.
bool fits(const Value& number, DType type) {
  if (type.isFloat()) return true;
  if (!isInteger(number)) return false;
  int64_t value = *number.integer();
  return wrapToType(value, type) == value && (value >= 0 || type.isSigned());
}

Value onExpressions(Operator op, const Value& left, const Value& right) {
  if (opFor(op) == Op::None) throw mismatch(op, left, right);
  Expr result = makeBinary(opFor(op), left, right);
  if (op == Operator::Div && !result.type().isFloat()) {
    throw error("integer-division", "`/` is ambiguous on integers")
        .help("`//` rounds down, `T.truncdiv` rounds toward zero, and a cast to float keeps the fraction");
  }
  checkSize(result);
  return {std::move(result)};
}

}  // namespace

void checkSize(const Expr& expr) {
  if (expr.get()->height > kMaxNesting || expr.get()->size > kMaxExpressionNodes) {
    throw error("too-large", "this expression nests more than {} levels deep, or has more than {} parts",
                kMaxNesting, kMaxExpressionNodes);
  }
}

Expr convert(const Value& value, DType type) {
  if (const auto* real = value.as<double>(); real && isArithmetic(type))
    return cast(type, floatImm(*real, kFloat64));
  if (const auto* integer = value.as<int64_t>(); integer && (type.isInteger() || type.isFloat())) {
    return constantOf(*integer, type);
  }
  Expr expr = value.toExpr();
  DType from = expr.type();
  if (from == type) return expr;
  if (expr.op() == Op::Undef) return tirc::call(Op::Undef, type, {});
  if (!isArithmetic(from) || !isArithmetic(type) || (from.isVector() && from.lanes != type.lanes)) {
    throw expected(fmt::format("a value of type {}", type.name()), value);
  }
  return cast(type, expr);
}

std::pair<Expr, Expr> promote(const Value& left, const Value& right, bool numbersAdapt) {
  Expr a = toNumber(left);
  Expr b = toNumber(right);
  if (a.type() == b.type()) return {std::move(a), std::move(b)};
  if (a.type().isVector() && b.type().isVector() && a.type().lanes != b.type().lanes) {
    throw error("wrong-type", "the operands have {} and {} lanes", a.type().lanes, b.type().lanes);
  }
  DType type = commonType(a.type(), b.type());
  if (numbersAdapt && isNumber(left) != isNumber(right)) {
    const Value& number = isNumber(left) ? left : right;
    DType other = (isNumber(left) ? b : a).type();
    if (fits(number, other)) {
      type = other;
    } else if (!fits(number, type)) {
      type = kInt64.withLanes(type.lanes);
    }
  }
  return {convert(left, type), convert(right, type)};
}

Expr makeBinary(Op op, const Value& left, const Value& right, bool folds) {
  bool isBitwise = op >= Op::BitAnd && op <= Op::ShiftRight;
  bool isLogical = op == Op::And || op == Op::Or;
  auto [a, b] = isLogical ? promote({toCondition(left)}, {toCondition(right)})
                          : promote(left, right, isBitwise || isComparison(op));
  DType type = a.type();
  if (type.isFloat() && op == Op::Mod) return tirc::call(Op::Fmod, type, {std::move(a), std::move(b)});
  if (type.isFloat() && (isBitwise || op == Op::FloorDiv || op == Op::FloorMod)) {
    throw error("wrong-type", "this operator takes integers, but its operands are {}", type.name())
        .help(op == Op::FloorDiv ? "write `T.floor(a / b)`"
              : isBitwise        ? ""
                                 : "write `T.fmod(a, b)`");
  }
  if (op == Op::Pow && !type.isFloat()) {
    throw error("wrong-type", "a power takes floats, but its operands are {}", type.name());
  }
  if (folds) return binary(op, a, b);
  return tirc::call(op, isComparison(op) ? kBool.withLanes(type.lanes) : type, {std::move(a), std::move(b)});
}

Expr makeChoice(Op op, const Value& condition, const Value& then, const Value& otherwise) {
  Expr test = toCondition(condition);
  auto [a, b] = promote(then, otherwise);
  DType type = test.type().isVector() ? a.type().withLanes(test.type().lanes) : a.type();
  a = convert({a}, type);
  b = convert({b}, type);
  if (op == Op::IfThenElse && condition.as<bool>()) return *condition.as<bool>() ? a : b;
  return tirc::call(op, type, {std::move(test), std::move(a), std::move(b)});
}

Expr toCondition(const Value& value) {
  if (isInteger(value)) return boolImm(value.toBool());
  Expr condition = value.toExpr();
  if (!condition.type().isBool()) throw expected("a condition", value).help("compare it, as in `x != 0`");
  return condition;
}

Expr toIndex(const Value& value) {
  Expr index = value.as<std::string>() ? Expr() : value.toExpr();
  if (index && index.type().isBool()) return cast(kInt32.withLanes(index.type().lanes), index);
  if (!index || !index.type().isInteger()) {
    throw expected("an integer", value)
        .help(value.as<double>() ? "`/` gives a float; `//` gives an integer" : "");
  }
  return index;
}

std::vector<Expr> toIndices(const Value& value) {
  if (!value.sequence()) return {toIndex(value)};
  std::vector<Expr> indices;
  for (const Value& item : value.sequence()->items) indices.push_back(toIndex(item));
  return indices;
}

Value applyOperator(Evaluator& evaluator, Operator op, const Value& left, const Value& right) {
  if (op == Operator::In || op == Operator::NotIn)
    return {isMember(evaluator, left, right) == (op == Operator::In)};
  if (op == Operator::Is || op == Operator::IsNot) {
    bool isSame = left.data.index() == right.data.index() &&
                  (left.sequence() ? left.sequence() == right.sequence() : equal(left, right));
    return {isSame == (op == Operator::Is)};
  }
  if (left.object() || right.object()) {
    Value a = left.operand();
    Value b = right.operand();
    if (!a.object() && !b.object()) return applyOperator(evaluator, op, a, b);
  }
  auto isOperand = [](const Value& value) { return value.as<Expr>() || isNumber(value); };
  if ((left.as<Expr>() || right.as<Expr>()) && isOperand(left) && isOperand(right)) {
    return onExpressions(op, left, right);
  }
  if (op == Operator::Eq || op == Operator::Ne) return {equal(left, right) == (op == Operator::Eq)};
  std::optional<Value> result =
      isInteger(left) && isInteger(right) ? onIntegers(op, *left.integer(), *right.integer())
      : isNumber(left) && isNumber(right) ? onFloats(op, left.toDouble(), right.toDouble())
                                          : onCollections(evaluator, op, left, right);
  if (!result) throw mismatch(op, left, right);
  return std::move(*result);
}

Value applyOperator(Operator op, const Value& operand) {
  Value value = operand.operand();
  if (const auto* expr = value.as<Expr>()) {
    if (op == Operator::Plus) return value;
    if (op == Operator::Not && expr->constant()) return {boolImm(expr->is(0))};
    DType type = toNumber(value).type();
    if (op == Operator::Invert && type.isFloat()) throw expected("an integer", value);
    if (op == Operator::Negate && type.isBool()) type = kInt32.withLanes(type.lanes);
    const auto* real = expr->as<FloatImm>();
    Expr result = op == Operator::Not      ? tirc::call(Op::Not, type, {toCondition(value)})
                  : op == Operator::Invert ? tirc::call(Op::BitNot, type, {*expr})
                  : real                   ? floatImm(-real->value, type)
                                           : *expr * constantOf(-1, type);
    checkSize(result);
    return {std::move(result)};
  }
  if (op == Operator::Not) return {!value.toBool()};
  if (const auto* real = value.as<double>(); real && op != Operator::Invert) {
    return {op == Operator::Negate ? -*real : *real};
  }
  if (!isInteger(value))
    throw error("wrong-type", "`{}` does not apply to {}", spelling(op), value.describe());
  int64_t integer = *value.integer();
  return {op == Operator::Negate ? product(integer, -1) : op == Operator::Invert ? ~integer : integer};
}

}  // namespace tirc::python
