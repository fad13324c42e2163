#include "tirc/compiler/lower/dot.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// The same number in the narrowest type of 8 or 16 bits that holds it; null if there is none.
Expr narrowed(const Facts& facts, const Expr& value) {
  if (value.op() == Op::Cast && value[0].type().isInteger() && value[0].type().bits <= 16) {
    const Expr& inner = value[0];
    bool widensAgain = inner.op() == Op::Cast && inner[0].type().isInteger() &&
                       Interval::of(inner[0].type()).within(Interval::of(inner.type()));
    return widensAgain ? inner[0] : inner;
  }
  Interval range = facts.bounds(value);
  for (DType type : {kInt8, kUInt8, kInt16}) {
    if (range.within(Interval::of(type))) return cast(type, value);
  }
  return {};
}

}  // namespace

std::optional<NarrowProduct> matchNarrowProduct(const Facts& facts, const Stmt& stmt) {
  const auto* store = stmt.as<Store>();
  if (!store || store->mask || (store->value.type() != kInt32 && store->value.type() != kUInt32))
    return std::nullopt;
  std::optional<Update> update = matchUpdate(stmt);
  if (!update || update->ops.front() != Op::Add) return std::nullopt;
  const Expr& term = update->terms.front();
  bool isProduct = term.op() == Op::Mul;
  Expr left = narrowed(facts, isProduct ? term[0] : term);
  if (!left || !readsMemory(term)) return std::nullopt;
  Expr right = isProduct ? narrowed(facts, term[1]) : intImm(1, left.type().isSigned() ? kUInt8 : kInt8);
  if (!right) return std::nullopt;
  if (left.type().bits < right.type().bits) left = cast(kInt16, left);
  if (right.type().bits < left.type().bits) right = cast(kInt16, right);
  return NarrowProduct{*store, left, right};
}

std::optional<DotLoop> matchDotLoop(const Facts& facts, const For& loop) {
  if (loop.loopKind != LoopKind::Unrolled || !isTileLoop(loop) || *loop.extent.constant() < 2)
    return std::nullopt;
  std::vector<Buffer> written = writtenBuffers(loop.body);
  if (written.size() != 1 || !written.front()->type.isInteger()) return std::nullopt;
  Descent tile = descend(loop.body, written);
  if (!tile.isPerfect() || tile.loops.empty() || tile.loops.back().loopKind != LoopKind::Vectorized) {
    return std::nullopt;
  }
  auto moves = [&](const For& any) { return dependsOn(tile.site().to<Store>().indices, any.var); };
  auto isRow = [&](const For& inner) { return isTileLoop(inner) && moves(inner); };
  if (moves(loop) || !llvm::all_of(llvm::drop_end(tile.loops), isRow)) return std::nullopt;
  std::optional<NarrowProduct> product =
      matchNarrowProduct(within(facts.with(loop), domainOf(tile.loops)), tile.site());
  return product ? std::optional(DotLoop{*product, std::move(tile)}) : std::nullopt;
}

}  // namespace tirc::lower
