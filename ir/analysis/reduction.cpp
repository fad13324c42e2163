#include "tirc/ir/analysis/reduction.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>

#include "tirc/ir/build.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

/// The orders of an argmax's accumulators are enumerated, so their number is kept small.
constexpr size_t kMaxSelected = 4;

Expr loadOf(const Store& store) { return load(store.buffer, store.indices, store.mask, store.span); }

bool isChoice(const Expr& expr) { return expr.op() == Op::Select || expr.op() == Op::IfThenElse; }

Expr floatConstant(double value, DType type) { return cast(type, floatImm(value, type.element())); }

/// Null if `op` is not an associative and commutative operator on `type`.
Expr identityOf(Op op, DType type) {
  switch (op) {
    case Op::Add:
    case Op::Or:
    case Op::BitOr:
    case Op::BitXor: return constantOf(0, type);
    case Op::Mul:
    case Op::And: return constantOf(1, type);
    case Op::BitAnd: return constantOf(type.isBool() ? 1 : -1, type);
    case Op::Min:
    case Op::Max:
      // Both ignore a NaN operand, whereas an infinity would replace a NaN term.
      if (type.isFloat()) return floatConstant(std::numeric_limits<double>::quiet_NaN(), type);
      return op == Op::Min ? highestValue(type) : lowestValue(type);
    default: return {};
  }
}

Expr negated(const Expr& value) {
  DType type = value.type();
  return type.isFloat() ? value * constantOf(-1, type) : constantOf(0, type) - value;
}

/// `old op term`. The old value alone has Op::None and no term.
struct Fold {
  Op op = Op::None;
  Expr term;
};

/// Adds an operand to a fold, if it is one under `op`.
std::optional<Fold> extended(const std::optional<Fold>& fold, Op op, const Expr& operand) {
  if (!fold || !identityOf(op, operand.type())) return std::nullopt;
  if (fold->op == Op::None) return Fold{op, operand};
  if (fold->op != op) return std::nullopt;
  return Fold{op, binary(op, fold->term, operand)};
}

std::optional<Fold> matchFold(const Expr& value, const Expr& old);

/// Narrowing an integer commutes with the wrapping operators, so `int8(int32(old) + x)` is `old + int8(x)`.
std::optional<Fold> matchWidenedFold(const Expr& value, const Expr& old) {
  DType wide = value[0].type();
  if (!wide.isInteger() || !value.type().isInteger() || wide.bits < value.type().bits) return std::nullopt;
  std::optional<Fold> fold = matchFold(value[0], cast(wide, old));
  if (!fold || fold->op == Op::None || fold->op == Op::Min || fold->op == Op::Max) return std::nullopt;
  return Fold{fold->op, cast(value.type(), fold->term)};
}

/// `if_then_else(c, old + x, old)` is `old + if_then_else(c, x, 0)`.
std::optional<Fold> matchConditionalFold(const Expr& value, const Expr& old) {
  std::optional<Fold> then = matchFold(value[1], old);
  std::optional<Fold> otherwise = matchFold(value[2], old);
  if (!then || !otherwise) return std::nullopt;
  Op op = then->op == Op::None ? otherwise->op : then->op;
  if (op == Op::None || (otherwise->op != Op::None && otherwise->op != op)) return std::nullopt;
  auto termOf = [&](const Fold& arm) { return arm.term ? arm.term : identityOf(op, value.type()); };
  return Fold{op, withOperands(value, {value[0], termOf(*then), termOf(*otherwise)})};
}

/// The term may still mention `old`, which the caller rules out.
std::optional<Fold> matchFold(const Expr& value, const Expr& old) {
  if (equal(value, old)) return Fold{};
  if (value.type() != old.type()) return std::nullopt;
  if (isChoice(value)) return matchConditionalFold(value, old);
  switch (value.op()) {
    case Op::Cast: return matchWidenedFold(value, old);
    case Op::Sub: return extended(matchFold(value[0], old), Op::Add, negated(value[1]));
    case Op::MulAdd: return extended(matchFold(value[2], old), Op::Add, value[0] * value[1]);
    case Op::WideningDot:
      return extended(matchFold(value[0], old), Op::Add,
                      withOperands(value, {constantOf(0, value.type()), value[1], value[2]}));
    default: break;
  }
  if (!value.as<Call>() || value.operands().size() != 2) return std::nullopt;
  if (auto fold = extended(matchFold(value[0], old), value.op(), value[1])) return fold;
  return extended(matchFold(value[1], old), value.op(), value[0]);
}

/// Collects the stores, and the value of each in terms of memory as it was before the first.
bool flatten(const Stmt& stmt, VarMap<Expr>& bindings, std::vector<Store>& stores) {
  auto resolve = [&](const Expr& expr) {
    if (stores.empty() && bindings.empty()) return expr;
    Expr forwarded = rewrite(expr, [&](const Expr& node) {
      const Load* read = node.as<Load>();
      for (const Store& store : stores) {
        if (!read || read->buffer != store.buffer) continue;
        if (equal(substitute(node, bindings), loadOf(store))) return store.value;
      }
      return node;
    });
    return substitute(forwarded, bindings);
  };
  if (const Let* let = stmt.as<Let>()) {
    if (anyNode(let->value, [](const Expr& node) { return hasEffects(node.op()); })) return false;
    // A chain of bindings can double in size at each link.
    constexpr uint32_t kMostNodes = 10'000;
    Expr value = resolve(let->value);
    bindings[let->var] = value;
    return value.get()->size <= kMostNodes && flatten(let->body, bindings, stores);
  }
  if (const Seq* seq = stmt.as<Seq>()) {
    return llvm::all_of(seq->stmts, [&](const Stmt& part) { return flatten(part, bindings, stores); });
  }
  const Store* store = stmt.as<Store>();
  if (!store || llvm::any_of(stores, [&](const Store& earlier) { return earlier.buffer == store->buffer; })) {
    return false;
  }
  Store resolved = *store;
  resolved.indices = substitute(store->indices, bindings);
  if (store->mask) resolved.mask = substitute(store->mask, bindings);
  resolved.value = resolve(store->value);
  stores.push_back(std::move(resolved));
  return true;
}

bool isIndependent(const Expr& expr, const std::vector<Store>& stores) {
  return !readsMemory(expr) || !anyNode(expr, [&](const Expr& node) {
    const auto* read = node.as<Load>();
    const auto* data = node.as<BufferData>();
    return hasEffects(node.op()) || llvm::any_of(stores, [&](const Store& store) {
             return (read && read->buffer == store.buffer) || (data && data->buffer == store.buffer);
           });
  });
}

bool matchFolds(Update& update) {
  for (auto [store, old, incoming] : llvm::zip(update.stores, update.accumulated, update.incoming)) {
    std::optional<Fold> fold = matchFold(store.value, loadOf(store));
    if (!fold || !fold->term || !isIndependent(fold->term, update.stores)) return false;
    update.terms.push_back(fold->term);
    update.ops.push_back(fold->op);
    update.combined.push_back(binary(fold->op, old, incoming));
    update.identities.push_back(identityOf(fold->op, old.type()));
  }
  return true;
}

/// For each accumulator, whether its old value is below (-1), equal to (0) or above (1) its term.
using Order = std::vector<int>;

std::vector<Order> allOrders(size_t count) {
  std::vector<Order> orders(1);
  for (size_t position = 0; position < count; ++position) {
    std::vector<Order> longer;
    for (const Order& order : orders) {
      for (int sign : {-1, 0, 1}) longer.emplace_back(order).push_back(sign);
    }
    orders = std::move(longer);
  }
  return orders;
}

/// Rewrites a condition made of comparisons between accumulators and their own terms over the placeholders.
Expr abstractCondition(const Expr& condition, const Update& update) {
  if (condition.op() == Op::And || condition.op() == Op::Or || condition.op() == Op::Not) {
    std::vector<Expr> operands;
    for (const Expr& operand : condition.operands()) {
      if (!operands.emplace_back(abstractCondition(operand, update))) return {};
    }
    return withOperands(condition, std::move(operands));
  }
  if (!isComparison(condition.op())) return {};
  for (auto [store, term, old, incoming] :
       llvm::zip(update.stores, update.terms, update.accumulated, update.incoming)) {
    if (equal(condition.operands(), {loadOf(store), term})) return withOperands(condition, {old, incoming});
    if (equal(condition.operands(), {term, loadOf(store)})) return withOperands(condition, {incoming, old});
  }
  return {};
}

/// Runs a rule, or a part of it, on numbers that stand for an order: each term is 0.
int evaluate(const Expr& rule, const Update& update, const Order& order) {
  if (rule.as<VarNode>()) {
    auto found = llvm::find(update.accumulated, Var::from(rule));
    return found == update.accumulated.end() ? 0 : order[found - update.accumulated.begin()];
  }
  int a = evaluate(rule[0], update, order);
  if (rule.op() == Op::Not) return a == 0;
  int b = evaluate(rule[1], update, order);
  switch (rule.op()) {
    case Op::And: return a != 0 && b != 0;
    case Op::Or: return a != 0 || b != 0;
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    case Op::Ge: return a >= b;
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    default: return a != 0 ? b : evaluate(rule[2], update, order);
  }
}

/// Whether, in each of the orders, all accumulators keep their old values just if `keeps` says so.
bool follows(const Update& update, const std::vector<Order>& orders, Callback<bool(const Order&)> keeps) {
  return llvm::all_of(orders, [&](const Order& order) {
    return llvm::all_of(llvm::zip(update.combined, order), [&](const auto& pair) {
      const auto& [rule, old] = pair;
      return evaluate(rule, update, order) == (keeps(order) ? old : 0);
    });
  });
}

/// A value that loses to any other when the larger (`sign` 1) or the smaller (-1) wins.
Expr worstValue(DType type, int sign) {
  if (type.isFloat()) return floatConstant(-sign * std::numeric_limits<double>::infinity(), type);
  return sign > 0 ? lowestValue(type) : highestValue(type);
}

/// Whether the accumulator `key` picks the winner, the larger for `sign` 1, and ties go to the earlier term,
/// to the later one, or to the smaller or larger value of the only other accumulator.
bool matchRanking(Update& update, size_t key, int sign) {
  size_t count = update.stores.size();
  std::vector<Order> orders = allOrders(count);
  auto ranks = [&](Callback<bool(const Order&)> keepsOnTie) {
    return follows(update, orders, [&](const Order& order) {
      return order[key] == 0 ? keepsOnTie(order) : order[key] == sign;
    });
  };
  int tieSign = 0;
  for (int candidate : {-1, 1}) {
    if (count == 2 && ranks([&](const Order& order) { return order[1 - key] == candidate; }))
      tieSign = candidate;
  }
  if (tieSign == 0 && !ranks([](const Order&) { return true; }) &&
      !ranks([](const Order&) { return false; })) {
    return false;
  }
  for (auto [position, old] : llvm::enumerate(update.accumulated)) {
    update.identities.push_back(worstValue(old.type(), position == key ? sign : tieSign));
  }
  update.commutes = (count == 1 || tieSign != 0) &&
                    llvm::none_of(update.accumulated, [](const Var& old) { return old.type().isFloat(); });
  return true;
}

bool matchSelection(Update& update) {
  if (update.stores.size() > kMaxSelected) return false;
  for (const Store& store : update.stores) {
    const Expr& value = store.value;
    if (!isChoice(value) && value.op() != Op::Min && value.op() != Op::Max) return false;
    const Expr& first = value[value.operands().size() - 2];
    const Expr& second = value.operands().back();
    if (!equal(first, loadOf(store)) && !equal(second, loadOf(store))) return false;
    update.terms.push_back(equal(first, loadOf(store)) ? second : first);
    if (!isIndependent(update.terms.back(), update.stores)) return false;
    update.ops.push_back(Op::Select);
  }
  for (auto [store, term, old, incoming] :
       llvm::zip(update.stores, update.terms, update.accumulated, update.incoming)) {
    std::vector<Expr> operands{old, incoming};
    if (!store.value.operands().back().same(term)) std::swap(operands[0], operands[1]);
    if (isChoice(store.value)) {
      operands.insert(operands.begin(), abstractCondition(store.value[0], update));
      if (!operands.front()) return false;
    }
    update.combined.push_back(withOperands(store.value, std::move(operands)));
  }
  for (size_t key = 0; key < update.stores.size(); ++key) {
    if (matchRanking(update, key, 1) || matchRanking(update, key, -1)) return true;
  }
  return false;
}

}  // namespace

Stmt Update::apply(const std::vector<Store>& targets, const std::vector<Expr>& values) const {
  TIRC_CHECK(targets.size() == stores.size() && values.size() == stores.size());
  VarMap<Expr> operands;
  for (size_t index = 0; index < targets.size(); ++index) {
    operands[accumulated[index]] = loadOf(targets[index]);
    operands[incoming[index]] = values[index];
  }
  // The operands may have more lanes than the placeholders, so they are not cast as `substitute` would.
  auto instantiate = [&](const auto& self, const Expr& rule) -> Expr {
    if (rule.as<VarNode>()) return operands.at(Var::from(rule));
    std::vector<Expr> parts;
    for (const Expr& part : rule.operands()) parts.push_back(self(self, part));
    return parts.empty() ? rule : refold(rule, std::move(parts));
  };
  std::vector<Store> results = targets;
  for (auto [result, rule] : llvm::zip(results, combined)) result.value = instantiate(instantiate, rule);
  if (results.size() == 1) return results.front();

  // Every new value is computed before the first accumulator changes.
  std::vector<Let> bindings;
  for (Store& result : results) {
    bindings.push_back({.var = Var("v_" + result.buffer->name, result.value.type()), .value = result.value});
    result.value = bindings.back().var;
  }
  Stmt body = sequence({results.begin(), results.end()});
  for (Let& binding : llvm::reverse(bindings)) {
    binding.body = body;
    body = binding;
  }
  return body;
}

std::optional<Update> matchUpdate(const Stmt& stmt) {
  const auto* only = stmt.as<Store>();
  if (only && !only->value.get()->buffers.mayHold(Filter(only->buffer->id))) return std::nullopt;
  Update candidate;
  VarMap<Expr> bindings;
  if (!flatten(stmt, bindings, candidate.stores) || candidate.stores.empty()) return std::nullopt;
  for (const Store& store : candidate.stores) {
    auto independent = [&](const Expr& expr) { return isIndependent(expr, candidate.stores); };
    if (isIndependent(store.value, {store})) return std::nullopt;
    if (!llvm::all_of(store.indices, independent) || !independent(store.mask)) return std::nullopt;
    candidate.accumulated.emplace_back("old_" + store.buffer->name, store.value.type());
    candidate.incoming.emplace_back("new_" + store.buffer->name, store.value.type());
  }
  if (Update update = candidate; matchFolds(update)) return update;
  if (matchSelection(candidate)) return candidate;
  return std::nullopt;
}

}  // namespace tirc
