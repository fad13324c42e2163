// Where the lanes of an access are far apart but the loop around them moves it by one element, a few
// iterations of that loop together touch a dense block. Unrolling them lets `densify` transpose the block in
// registers.

#include "tirc/compiler/lower/lanes.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

constexpr int64_t kMaxStatements = 128;

/// For how many iterations an index such as `k // 8` stays where it is, so that one gather serves them all.
int64_t iterationsOnOneElement(const Element& element, const For& loop) {
  int64_t iterations = 1;
  for (const Expr& index : element.indices) {
    walk(index, [&](const Expr& node) {
      if (node.op() == Op::FloorDiv && uses(node[0], loop.var)) iterations = node[1].constant().value_or(1);
    });
  }
  return iterations <= kMaxStatements ? iterations : 1;
}

/// The iterations of `outer` that make one block of the narrowest such access in `stmt`; 1 if there is none.
int64_t blockIterations(const Facts& facts, const For& outer, const Stmt& stmt) {
  int64_t iterations = 1;
  const auto* lanes = stmt.as<For>();
  if (lanes && lanes->loopKind == LoopKind::Vectorized) {
    forEachAccess(lanes->body, [&](const Element& element, bool /*isWrite*/) {
      if (dependsOn(element.indices, lanes->var) &&
          constantStride(facts.with(*lanes), element, lanes->var) != 1)
        iterations = std::max(iterations, iterationsOnOneElement(element, outer));
      if (!isTransposed(facts.with(*lanes), element, lanes->var, outer.var)) return;
      iterations = std::max(iterations, kShuffleBlockBytes / element.buffer->type.bytes());
    });
    return iterations;
  }
  forEachChild(facts, stmt, [&](const Facts& inner, const Stmt& child) {
    iterations = std::max(iterations, blockIterations(inner, outer, child));
  });
  return iterations;
}

Stmt expose(const Facts& facts, const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  if (!loop || loop->loopKind != LoopKind::Serial || containsRolledLoop(loop->body)) {
    return mapChildren(facts, stmt,
                       [](const Facts& inner, const Stmt& child) { return expose(inner, child); });
  }
  int64_t block = blockIterations(facts.with(*loop), *loop, loop->body);
  block = std::min(block, loop->extent.constant().value_or(block));
  if (block < 2 || block * expandedSize(loop->body) > kMaxStatements || !loop->min.is(0) ||
      readsMemory(loop->extent))
    return stmt;
  return simplify(facts, splitLoop(*loop, block, LoopKind::Serial, LoopKind::Unrolled));
}

}  // namespace

Stmt exposeTransposes(const Function& function, const PassContext& /*context*/) {
  return expose(Facts(function), function.body);
}

}  // namespace tirc::lower
