#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// Bounds the copies of loops whose extents were not constant when unrolling was chosen.
constexpr int64_t kMaxStatements = 4096;

bool isUnrolled(const Stmt& stmt) { return stmt.as<For>() && stmt.to<For>().loopKind == LoopKind::Unrolled; }

/// `steps` has the variables of the unrolled loops around. They are substituted as late as possible, so that
/// each copy is made once, however deep the nest.
Stmt unroll(const Stmt& stmt, const VarMap<Expr>& steps, int64_t room) {
  auto children = [&](const Stmt& parent, const VarMap<Expr>& pending) {
    return mapChildren(parent, [&](const Stmt& child) { return unroll(child, pending, room); });
  };
  if (stmt.as<Seq>()) return children(stmt, steps);
  if (stmt.as<If>()) {
    Stmt branch = mapOwnExprs(stmt, [&](const Expr& condition) { return substitute(condition, steps); });
    return asGuarded(branch).condition.is(0) ? noOp() : children(branch, steps);
  }
  if (!isUnrolled(stmt)) return children(steps.empty() ? stmt : cloneFresh(substitute(stmt, steps)), {});

  const For& loop = stmt.to<For>();
  std::optional<int64_t> extent = Facts().simplify(substitute(loop.extent, steps)).constant();
  if (!extent || *extent > room || readsMemory(loop.min))
    return unroll(withKind(loop, LoopKind::Serial), steps, room);
  std::vector<Stmt> copies;
  VarMap<Expr> inner = steps;
  for (int64_t step = 0; step < *extent; ++step) {
    inner[loop.var] = substitute(loop.min, steps) + step;
    copies.push_back(unroll(loop.body, inner, room / *extent));
  }
  return sequence(std::move(copies));
}

}  // namespace

Stmt unrollLoops(const Function& function, const PassContext& /*context*/) {
  return simplify(Facts(function), unroll(function.body, {}, kMaxStatements));
}

}  // namespace tirc::lower
