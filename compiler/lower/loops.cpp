#include "tirc/compiler/lower/loops.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// A maths function expands to about as much code as this many simple statements.
constexpr int64_t kMathsSize = 6;
constexpr int64_t kNodesInStatement = 128;
constexpr int64_t kSaturatedSize = int64_t{1} << 30;

Stmt simplifyLoop(const Facts& facts, For loop) {
  loop.min = facts.simplify(loop.min);
  loop.extent = facts.simplify(loop.extent);
  if (facts.bounds(loop.extent).high <= 0) return noOp();
  if (loop.extent.is(1) && !readsMemory(loop.min)) {
    return simplify(facts, substitute(loop.body, {{loop.var, loop.min}}));
  }
  loop.body = simplify(facts.with(loop), loop.body);
  if (isNoOp(loop.body)) return noOp();

  auto [condition, body] = asGuarded(loop.body);
  std::vector<Expr> varying;
  std::vector<Expr> invariant;
  for (const Expr& part : conjuncts(condition)) (uses(part, loop.var) ? varying : invariant).push_back(part);
  if (invariant.empty()) return loop;
  return guardedBy(allOf(invariant), withBody(loop, guardedBy(allOf(varying), body)));
}

Stmt simplifyBranch(const Facts& facts, If branch) {
  branch.condition = facts.simplify(branch.condition);
  if (branch.condition.is(1)) return simplify(facts, branch.then);
  if (branch.condition.is(0)) return branch.otherwise ? simplify(facts, branch.otherwise) : noOp();
  branch.then = simplify(facts.assuming(branch.condition), branch.then);
  if (branch.otherwise) {
    branch.otherwise = simplify(facts.assuming(logicalNot(branch.condition)), branch.otherwise);
  }
  if (isNoOp(branch.then))
    return guardedBy(logicalNot(branch.condition), branch.otherwise ? branch.otherwise : noOp());
  if (!isNoOp(branch.otherwise)) return branch;
  auto [inner, body] = readsMemory(branch.condition) ? Guarded{{}, branch.then} : asGuarded(branch.then);
  return If{both(branch.condition, inner), body, {}, branch.span};
}

/// The one child that touches the buffers, if the statement's own expressions do not.
Stmt onlyChildTouching(const Stmt& stmt, const std::vector<Buffer>& buffers) {
  std::vector<Stmt> children;
  bool touchesItself = false;
  forEachOwnAccess(stmt, [&](const Element& element, bool /*isWrite*/) {
    touchesItself = touchesItself || llvm::is_contained(buffers, element.buffer);
  });
  forEachChild(stmt, [&](const Stmt& child) {
    if (llvm::any_of(buffers, [&](const Buffer& buffer) { return touches(child, buffer); })) {
      children.push_back(child);
    }
  });
  return touchesItself || children.size() != 1 ? Stmt() : children.front();
}

}  // namespace

Stmt mapChildren(const Facts& facts, const Stmt& stmt,
                 Callback<Stmt(const Facts&, const Stmt&)> rewriteChild) {
  bool isFirst = true;
  return mapChildren(stmt, [&](const Stmt& child) {
    if (const auto* loop = stmt.as<For>()) return rewriteChild(facts.with(*loop), child);
    if (const auto* binding = stmt.as<Let>()) {
      return rewriteChild(facts.withValue(binding->var, binding->value), child);
    }
    const auto* branch = stmt.as<If>();
    if (!branch) return rewriteChild(facts, child);
    bool isThen = std::exchange(isFirst, false);
    return rewriteChild(facts.assuming(isThen ? branch->condition : logicalNot(branch->condition)), child);
  });
}

void forEachChild(const Facts& facts, const Stmt& stmt, Callback<void(const Facts&, const Stmt&)> visit) {
  mapChildren(facts, stmt, [&](const Facts& inner, const Stmt& child) {
    visit(inner, child);
    return child;
  });
}

bool anyStmt(const Stmt& stmt, Callback<bool(const Stmt&)> test) {
  bool found = test(stmt);
  if (!found) forEachChild(stmt, [&](const Stmt& child) { found = found || anyStmt(child, test); });
  return found;
}

Stmt withBody(const For& loop, Stmt body) {
  For copy = loop;
  copy.body = std::move(body);
  return copy;
}

Stmt withKind(const For& loop, LoopKind kind) {
  For copy = loop;
  copy.loopKind = kind;
  return copy;
}

Stmt loopLike(const For& original, const Var& var, const Expr& extent, Stmt body, LoopKind kind) {
  For loop = loopOver(var, extent, std::move(body), kind).to<For>();
  loop.annotations = original.annotations;
  loop.span = original.span;
  return loop;
}

For splitLoop(const For& loop, int64_t count, LoopKind outerKind, LoopKind innerKind) {
  Var outer(loop.var.name() + "_o", loop.var.type());
  Var inner(loop.var.name(), loop.var.type());
  Expr value = outer * count + inner;
  Stmt body = substitute(loop.body, {{loop.var, value}});
  if (!floorMod(loop.extent, count).is(0)) {
    auto [condition, guarded] = asGuarded(body);
    body = guardedBy(both(condition, lt(value, loop.extent)), guarded);
  }
  body = loopLike(loop, inner, intImm(count), body, innerKind);
  return loopLike(loop, outer, ceilDiv(loop.extent, count), body, outerKind).to<For>();
}

Stmt beneath(const std::vector<Let>& bindings, Stmt body) {
  for (const Let& binding : llvm::reverse(bindings)) body = Let{binding.var, binding.value, std::move(body)};
  return body;
}

bool isTileLoop(const For& loop) {
  return (loop.loopKind == LoopKind::Unrolled || loop.loopKind == LoopKind::Vectorized) &&
         loop.extent.constant() && loop.min.is(0);
}

bool containsLoop(const Stmt& stmt) {
  return anyStmt(stmt, [](const Stmt& inner) { return inner.as<For>() || inner.as<While>(); });
}

bool containsRolledLoop(const Stmt& stmt) {
  return anyStmt(stmt, [](const Stmt& inner) {
    return inner.as<While>() || (inner.as<For>() && !isTileLoop(inner.to<For>()));
  });
}

int64_t expandedSize(const Stmt& stmt) {
  int64_t size = stmt.as<Store>() || stmt.as<Evaluate>() || stmt.as<Assert>() ? 1 : 0;
  forEachOwnExpr(stmt, [&](const Expr& expr) {
    size += expr.get()->size / kNodesInStatement;
    walk(expr,
         [&](const Expr& node) { size += isMaths(node.op()) && node.op() >= Op::Exp ? kMathsSize : 0; });
  });
  forEachChild(stmt, [&](const Stmt& child) { size += expandedSize(child); });
  const auto* loop = stmt.as<For>();
  if (loop && loop->loopKind == LoopKind::Unrolled && isTileLoop(*loop)) {
    size = std::min(size, kSaturatedSize) * std::clamp<int64_t>(*loop->extent.constant(), 0, kSaturatedSize);
  }
  return std::min(size, kSaturatedSize);
}

std::vector<Var> declaredVariables(const Stmt& stmt) {
  std::vector<Var> vars;
  walk(stmt, [&](const Stmt& inner) {
    if (const auto* loop = inner.as<For>()) vars.push_back(loop->var);
    if (const auto* binding = inner.as<Let>()) vars.push_back(binding->var);
  });
  walkExprs(stmt, [&](const Expr& node) {
    if (node.op() == Op::Let) vars.push_back(Var::from(node[0]));
  });
  return vars;
}

Guarded asGuarded(const Stmt& stmt) {
  const auto* branch = stmt.as<If>();
  if (!branch || branch->otherwise || readsMemory(branch->condition)) return {{}, stmt};
  return {branch->condition, branch->then};
}

Expr marginOf(const Facts& facts, const Expr& comparison) {
  Op op = comparison.op();
  if (op == Op::Not) {
    Expr opposite = marginOf(facts, comparison[0]);
    return opposite ? -1 - opposite : opposite;
  }
  if (op < Op::Lt || op > Op::Ge || comparison.type().isVector() || !comparison[0].type().isSigned() ||
      readsMemory(comparison))
    return {};
  // A parameter that is no size may be anywhere in its type's range.
  auto isUnbounded = [&](const Var& var) { return !facts.bounds(var).hasLow(); };
  if (comparison[0].type() == kInt64 && llvm::any_of(variablesOf(comparison), isUnbounded)) return {};
  Expr margin = cast(kInt64, comparison[0]) - cast(kInt64, comparison[1]);
  return (op == Op::Lt || op == Op::Le ? 0 - margin : margin) - (op == Op::Lt || op == Op::Gt ? 1 : 0);
}

Stmt simplify(const Facts& facts, const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>()) return simplifyLoop(facts, *loop);
  if (const auto* branch = stmt.as<If>()) return simplifyBranch(facts, *branch);
  Stmt own = mapOwnExprs(stmt, [&](const Expr& expr) { return facts.simplify(expr); });
  Stmt result =
      mapChildren(facts, own, [](const Facts& inner, const Stmt& child) { return simplify(inner, child); });
  if (const auto* allocation = result.as<Allocate>(); allocation && isNoOp(allocation->body)) return noOp();
  if (const auto* binding = result.as<Let>(); binding && isNoOp(binding->body)) {
    if (!anyNode(binding->value, [](const Expr& node) { return hasEffects(node.op()); })) return noOp();
  }
  return result;
}

bool Descent::isPerfect() const {
  return site().as<Store>() &&
         llvm::all_of(llvm::drop_end(path), [](const Stmt& part) { return part.as<For>() || part.as<If>(); });
}

Descent descend(const Stmt& stmt, const std::vector<Buffer>& buffers) {
  Descent descent{.path = {stmt}};
  auto isPlain = [&](const Expr& expr) { return !readsMemory(expr) && !usesAny(expr, descent.bindings); };
  while (Stmt child = onlyChildTouching(descent.site(), buffers)) {
    const Stmt& site = descent.site();
    if (const auto* loop = site.as<For>()) {
      if (!loop->min.is(0) || !isPlain(loop->extent)) break;
      descent.loops.push_back(*loop);
    } else if (const auto* branch = site.as<If>()) {
      if (branch->otherwise || !isPlain(branch->condition)) break;
      llvm::append_range(descent.guards, conjuncts(branch->condition));
    } else if (const auto* binding = site.as<Let>()) {
      descent.bindings.push_back(binding->var);
    } else if (site.as<While>()) {
      break;
    }
    descent.path.push_back(std::move(child));
  }
  return descent;
}

Stmt copyNest(const std::vector<For>& loops, const std::vector<Expr>& guards, Stmt body) {
  body = guardedBy(allOf(guards), std::move(body));
  for (const For& loop : llvm::reverse(loops)) body = withBody(loop, std::move(body));
  return cloneFresh(body);
}

Domain domainOf(const std::vector<For>& loops) {
  Domain domain;
  for (const For& loop : loops) domain.push_back({loop.var, loop.range()});
  return domain;
}

}  // namespace tirc::lower
