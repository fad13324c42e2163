#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// Bounds the copies of loops whose extents were not constant when unrolling was chosen.
constexpr int64_t kMaxStatements = 4096;

Stmt unroll(const Facts& facts, const Stmt& stmt, int64_t room) {
  const auto* loop = stmt.as<For>();
  if (!loop || loop->loopKind != LoopKind::Unrolled) {
    return mapChildren(facts, stmt,
                       [&](const Facts& inner, const Stmt& child) { return unroll(inner, child, room); });
  }
  std::optional<int64_t> extent = facts.simplify(loop->extent).constant();
  if (!extent || *extent > room || readsMemory(loop->min))
    return unroll(facts, withKind(*loop, LoopKind::Serial), room);
  std::vector<Stmt> copies;
  for (int64_t step = 0; step < *extent; ++step) {
    copies.push_back(
        unroll(facts, cloneFresh(substitute(loop->body, {{loop->var, loop->min + step}})), room / *extent));
  }
  return sequence(std::move(copies));
}

}  // namespace

Stmt unrollLoops(const Function& function, const PassContext& /*context*/) {
  Facts facts(function);
  return simplify(facts, unroll(facts, function.body, kMaxStatements));
}

}  // namespace tirc::lower
