#include "tirc/ir/arith/normalizer.h"

#include <algorithm>
#include <bit>

#include "tirc/ir/build.h"

namespace tirc::arith {
namespace {

/// uint64 is left out because its upper half is beyond an Interval.
bool isCountable(DType type) { return type.isInteger() && type.element() != kUInt64; }

bool fits(Interval range, DType type) { return range.isBounded() && range.within(Interval::of(type)); }

/// The bounds of the values with no more bits than `range`'s largest.
Interval filledBits(Interval range) {
  if (range.low < 0 || !range.hasHigh()) return {};
  return {0, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(range.high) + 1) - 1)};
}

std::optional<bool> decide(Op op, Interval difference) {
  switch (op) {
    case Op::Lt:
      return difference.high < 0   ? std::optional(true)
             : difference.low >= 0 ? std::optional(false)
                                   : std::nullopt;
    case Op::Le: return decide(Op::Lt, difference + Interval::point(-1));
    case Op::Gt: return decide(Op::Lt, -difference);
    case Op::Ge: return decide(Op::Le, -difference);
    default:
      if (difference.low > 0 || difference.high < 0) return op == Op::Ne;
      return difference.isPoint() ? std::optional(op == Op::Eq) : std::nullopt;
  }
}

}  // namespace

Linear Normalizer::leaf(const Expr& expr, Interval range, Interval nominal) const {
  bool isData = anyNode(expr, [&](const Expr& node) {
    if (node.kind() == ExprKind::Var) return !node.type().isInteger() || variable(node).hasData();
    return node.kind() == ExprKind::Load || hasEffects(node.op());
  });
  Atom atom{.leaf = expr, .bounds = range, .nominal = nominal, .isData = isData};
  // A load or a call is kept even when its value is known.
  return isData ? Linear(std::make_shared<const Atom>(std::move(atom))) : finish(std::move(atom));
}

Linear Normalizer::variable(const Expr& var) const {
  for (const Facts::Entry* entry = facts_.newest(); entry; entry = entry->older.get()) {
    if (!entry->variable || !entry->variable->leaf.same(var)) continue;
    return entry->variable->bounds.isPoint() ? Linear(entry->variable->bounds.low) : Linear(entry->variable);
  }
  Interval range = Interval::of(var.type());
  return std::make_shared<const Atom>(Atom{.leaf = var, .bounds = range, .nominal = range, .isData = true});
}

/// The bounds, or the nominal ones, of an operator that the normal form does not look into.
Interval Normalizer::opaqueBounds(const Expr& expr, Interval Atom::* range) const {
  auto of = [&](const Expr& operand) {
    if (!isCountable(operand.type())) return operand.type().isBool() ? Interval{0, 1} : Interval();
    Linear value = exact(operand);
    return range == &Atom::bounds ? bounds(value) : value.nominal();
  };
  Interval result;
  switch (expr.op()) {
    case Op::Select:
    case Op::IfThenElse: result = hull(of(expr[1]), of(expr[2])); break;
    case Op::Cast: result = of(expr[0]); break;
    case Op::Mul: result = of(expr[0]) * of(expr[1]); break;
    case Op::BitAnd: {
      Interval left = of(expr[0]);
      Interval right = of(expr[1]);
      if (left.low >= 0) result = {0, left.high};
      if (right.low >= 0) result = intersection(result, {0, right.high});
      break;
    }
    case Op::BitOr:
    case Op::BitXor: result = filledBits(hull(of(expr[0]), of(expr[1]))); break;
    case Op::ShiftRight: result = hull(of(expr[0]), Interval::point(0)); break;
    default: break;
  }
  return fits(result, expr.type()) ? result : Interval::of(expr.type());
}

Linear Normalizer::opaque(const Expr& expr) const {
  Expr simple = simplifyOperands(expr);
  if (simple.op() != expr.op() ||
      (expr.op() != Op::None && simple.operands().size() != expr.operands().size())) {
    return sumOf(simple);
  }
  if (simple.op() == Op::None) return leaf(simple, Interval::of(expr.type()), Interval::of(expr.type()));
  Interval range = opaqueBounds(simple, &Atom::bounds);
  bool isLoose = range.high == Interval::of(expr.type()).high && !readsMemory(simple);
  return leaf(simple, range, isLoose ? opaqueBounds(simple, &Atom::nominal) : range);
}

std::optional<Linear> Normalizer::arithmetic(const Expr& expr) const {
  Op op = expr.op();
  std::optional<int64_t> amount = expr.operands().size() == 2 ? expr[1].constant() : std::nullopt;
  bool isShift = amount >= 0 && amount < expr.type().bits - 1;
  switch (op) {
    case Op::Add: return sumOf(expr[0]) + sumOf(expr[1]);
    case Op::Sub: return sumOf(expr[0]) - sumOf(expr[1]);
    case Op::Mul: {
      Linear left = sumOf(expr[0]);
      Linear right = sumOf(expr[1]);
      // Multiplying out pays for strides and sizes; for data it only makes more work.
      constexpr size_t kMostProductTerms = 32;
      bool expands =
          !(left.hasData() && right.hasData()) && left.terms.size() * right.terms.size() <= kMostProductTerms;
      if (expands || left.isConstant() || right.isConstant()) return left * right;
      Expr product = toExpr(left, expr.type()) * toExpr(right, expr.type());
      Interval range = bounds(left) * bounds(right);
      if (!fits(range, expr.type())) range = Interval::of(expr.type());
      return leaf(product, range, range);
    }
    case Op::FloorDiv:
    case Op::FloorMod:
    case Op::Div:
    case Op::Mod: {
      Linear left = exact(expr[0]);
      Linear right = exact(expr[1]);
      bool truncates = op == Op::Div || op == Op::Mod;
      if (truncates && !(isNonNegative(left) && isNonNegative(right))) return std::nullopt;
      return op == Op::FloorDiv || op == Op::Div ? divide(left, right) : remainder(left, right);
    }
    case Op::Min: return minimum(exact(expr[0]), exact(expr[1]));
    case Op::Max: return maximum(exact(expr[0]), exact(expr[1]));
    case Op::ShiftLeft:
      return isShift ? std::optional(sumOf(expr[0]) * (int64_t{1} << *amount)) : std::nullopt;
    case Op::ShiftRight:
      return isShift ? std::optional(divide(exact(expr[0]), int64_t{1} << *amount)) : std::nullopt;
    case Op::BitAnd:
      if (!(amount > 0) || !std::has_single_bit(static_cast<uint64_t>(*amount) + 1)) return std::nullopt;
      return remainder(exact(expr[0]), checkedAdd(*amount, 1));
    case Op::Cast:
      if (!isCountable(expr[0].type()) || (!isIndexType(expr[0].type().element()) && readsMemory(expr[0])))
        break;
      return exact(expr[0]);
    case Op::Broadcast: return sumOf(expr[0]);
    case Op::Ramp: {
      Interval lanes{0, expr.type().lanes - 1};
      Expr lane = ramp(intImm(0), intImm(1), expr.type().lanes);
      return sumOf(expr[0]) + sumOf(expr[1]) * leaf(lane, lanes, lanes);
    }
    default: break;
  }
  return std::nullopt;
}

Linear Normalizer::sumOf(const Expr& expr) const {
  if (std::optional<int64_t> value = expr.constant()) return checkedAdd(*value, 0);
  if (expr.kind() == ExprKind::Var) return variable(expr);
  if (isCountable(expr.type())) {
    if (std::optional<Linear> value = arithmetic(expr)) return std::move(*value);
  }
  return opaque(expr);
}

Linear Normalizer::ring(const Expr& expr) const { return recombine(sumOf(expr)); }

Linear Normalizer::exact(const Expr& expr) const {
  if (expr.type().element() == kUInt64 && expr.constant() && *expr.constant() < 0) throw Overflow();
  Linear sum = ring(expr);
  DType type = expr.type();
  if (sum.isConstant()) return checkedAdd(wrapToType(sum.constant, type), 0);
  const Atom* only = sum.onlyAtom();
  if (only && only->kind == AtomKind::Leaf && only->leaf.type() == type) return sum;
  if (only && only->kind >= AtomKind::Min && (expr.op() == Op::Min || expr.op() == Op::Max)) return sum;
  if ((isIndexType(type.element()) && fits(sum.nominal(), type)) || fits(bounds(sum), type)) return sum;
  return leaf(isIndexType(type) ? toExpr(sum, type) : expr, Interval::of(type), Interval::of(type));
}

std::optional<Inequalities> Normalizer::inequalities(const Expr& comparison) const {
  bool negated = comparison.op() == Op::Not;
  const Expr& test = negated ? comparison[0] : comparison;
  Op op = test.op();
  if (!isComparison(op) || test.type().isVector() || !isCountable(test[0].type())) return std::nullopt;
  if (op == (negated ? Op::Eq : Op::Ne)) return std::nullopt;
  Linear excess = recombine(exact(test[0]) - exact(test[1]));
  if (op == Op::Eq || op == Op::Ne) return Inequalities{excess, excess * -1};
  if (op == Op::Lt || op == Op::Le) excess = excess * -1;
  if (op == Op::Lt || op == Op::Gt) excess = excess - 1;
  return Inequalities{negated ? Linear(-1) - excess : excess};
}

Expr Normalizer::simplifyComparison(const Expr& expr) const {
  Linear left = exact(expr[0]);
  Linear right = exact(expr[1]);
  if (std::optional<bool> known = decide(expr.op(), bounds(recombine(left - right)))) {
    return constantOf(*known, expr.type());
  }
  if (!isIndexType(expr[0].type()) || left.hasData() || right.hasData()) return simplifyOperands(expr);
  for (const Term& term : Linear(right).terms) {
    if (left.coefficientOf(*term.atom) != term.coefficient) continue;
    left = addScaled(left, term.atom, -term.coefficient);
    right = addScaled(right, term.atom, -term.coefficient);
  }
  return binary(expr.op(), toExpr(left, expr[0].type()), toExpr(right, expr[0].type()));
}

Expr Normalizer::simplifyOperands(const Expr& expr) const {
  if (expr.op() == Op::IfThenElse) {
    Expr condition = simplify(expr[0]);
    if (condition.constant()) return simplify(condition.is(1) ? expr[1] : expr[2]);
    return ifThenElse(condition, facts_.assuming(condition).simplify(expr[1]),
                      facts_.assuming(logicalNot(condition)).simplify(expr[2]));
  }
  if (expr.op() == Op::Let) return withOperands(expr, {expr[0], simplify(expr[1]), simplify(expr[2])});
  Expr result = mapOperands(expr, [&](const Expr& operand) { return simplify(operand); });
  return result.op() == Op::None ? result : refold(result, result.operands());
}

Expr Normalizer::simplify(const Expr& expr) const {
  if (expr.operands().empty() && expr.kind() != ExprKind::Var) return expr;
  Expr result;
  if (isIndexType(expr.type()) && !readsMemory(expr)) {
    result = toExpr(ring(expr), expr.type());
  } else if (isComparison(expr.op()) && isCountable(expr[0].type()) && !readsMemory(expr)) {
    result = simplifyComparison(expr);
  } else {
    result = simplifyOperands(expr);
  }
  if (result.op() == Op::And) {
    std::vector<Expr> distinct;
    for (const Expr& part : conjuncts(result)) {
      if (std::none_of(distinct.begin(), distinct.end(),
                       [&](const Expr& seen) { return equal(seen, part); })) {
        distinct.push_back(part);
      }
    }
    if (!distinct.empty()) result = allOf(distinct);
  }
  return equal(result, expr) ? expr : result;
}

}  // namespace tirc::arith
