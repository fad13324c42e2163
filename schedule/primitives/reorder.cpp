#include "tirc/schedule/primitives/reorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tirc/ir/analysis/dependence.h"
#include "tirc/schedule/loop_rewrite.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

const std::string& nameOfLoop(const Stmt& loop) { return loop.to<For>().var.name(); }

/// The path to the innermost of the loops, on which all of them must lie.
Path pathThroughAll(const Edit& edit, const std::vector<LoopRef>& loops) {
  Path deepest = edit.pathTo(loops.back());
  for (const LoopRef& loop : loops) {
    if (std::ranges::count(loops, loop.id, &LoopRef::id) > 1) {
      throw error("bad-argument", "loop `{}` is listed twice", nameOfLoop(edit.pathTo(loop).back()));
    }
    if (std::ranges::count(deepest, loop.id, &Stmt::id) > 0) continue;
    Path path = edit.pathTo(loop);
    if (std::ranges::count(path, deepest.back().id(), &Stmt::id) == 0) {
      throw error("not-a-nest", "neither of the loops `{}` and `{}` is inside the other",
                  nameOfLoop(deepest.back()), nameOfLoop(path.back()))
          .at(edit.locate(deepest.back()))
          .at(edit.locate(path.back()));
    }
    deepest = std::move(path);
  }
  return deepest;
}

void requirePerfect(const Edit& edit, const std::vector<Stmt>& nest) {
  auto gap = std::ranges::find_if(nest, [](const Stmt& stmt) { return !stmt.as<For>(); });
  if (gap == nest.end()) return;
  const Stmt& outer = *std::prev(gap);
  std::string_view obstacle = gap->as<Block>() ? "a block"
                              : gap->as<Seq>() ? "other statements"
                                               : "a statement";
  throw error("not-a-nest", "loop `{}` holds {} on the way to loop `{}`, so they cannot change places",
              nameOfLoop(outer), obstacle, nameOfLoop(nest.back()))
      .at(edit.locate(outer))
      .help("reorder before the step that puts a block between them");
}

void requireBoundsInScope(const Edit& edit, const std::vector<Stmt>& nest) {
  for (size_t index = 0; index < nest.size(); ++index) {
    const For& outer = nest[index].to<For>();
    if (outer.min.constant() && outer.extent.constant()) continue;
    for (size_t below = index + 1; below < nest.size(); ++below) {
      const Var& inner = nest[below].to<For>().var;
      if (!uses(outer.min, inner) && !uses(outer.extent, inner)) continue;
      throw error("loop-bounds-depend", "the bounds of loop `{}` use `{}`, so it must stay inside that loop",
                  outer.var.name(), inner.name())
          .at(edit.locate(nest[index]));
    }
  }
}

/// The ids of the loops that have an order to keep: those with more than one iteration.
std::vector<NodeId> repeatingLoops(const std::vector<Stmt>& nest) {
  std::vector<NodeId> ids;
  for (const Stmt& loop : nest) {
    if (!loop.to<For>().extent.is(1)) ids.push_back(loop.id());
  }
  return ids;
}

}  // namespace

void Reorder::apply(Edit& edit) const {
  if (loops.empty()) return;
  Path path = pathThroughAll(edit, loops);
  auto isListed = [&](const Stmt& stmt) { return std::ranges::count(loops, stmt.id(), &LoopRef::id) > 0; };
  auto top = std::ranges::find_if(path, isListed);
  std::vector<Stmt> before(top, path.end());
  path.erase(std::next(top), path.end());
  requirePerfect(edit, before);

  std::vector<Stmt> after;
  std::vector<NodeId> order;
  auto next = loops.begin();
  for (const Stmt& loop : before) {
    after.push_back(isListed(loop) ? *std::ranges::find(before, (next++)->id, &Stmt::id) : loop);
    order.push_back(after.back().id());
    requireSteadyBounds(edit, loop.to<For>(), path.back(), kInfo.method);
  }
  requireBoundsInScope(edit, after);

  edit.keepsLoopKindsLegal = repeatingLoops(before) == repeatingLoops(after);
  if (auto conflict =
          edit.keepsLoopKindsLegal ? std::nullopt : findReversedDependence(edit.function, path, order)) {
    throw conflict->explain(
        error("reorder-dependence", "this order of the loops {} reverse a dependence through `{}`",
              conflict->certain ? "would" : "might", conflict->buffer->name)
            .help("keep the loops in which the two iterations differ in their present order"),
        edit.function);
  }

  std::vector<For> reordered;
  for (const Stmt& loop : after) reordered.push_back(loop.to<For>());
  edit.reorderedWithin = path;
  edit.replace(path, wrapInLoops(reordered, before.back().to<For>().body));
}

void ReorderBlockIterVar::apply(Edit& edit) const {
  Path path = edit.pathTo(block);
  const Block& old = path.back().to<Block>();
  std::vector<int64_t> positions(old.iters.size());
  std::iota(positions.begin(), positions.end(), 0);
  if (!std::ranges::is_permutation(order, positions)) {
    throw error("bad-argument", "[{}] is not an order of the {} iterators of block `{}`",
                fmt::join(order, ", "), positions.size(), old.name)
        .at(edit.locate(path.back()))
        .help(fmt::format("list each of [{}] once", fmt::join(positions, ", ")));
  }
  Block reordered = old;
  for (size_t index = 0; index < order.size(); ++index) reordered.iters[index] = old.iters[order[index]];
  for (size_t index = 0; index < order.size(); ++index) {
    const BlockIter& iter = reordered.iters[index];
    for (size_t later = index + 1; later < order.size(); ++later) {
      const Var& var = reordered.iters[later].var;
      if (!uses(iter.domain.min, var) && !uses(iter.domain.extent, var)) continue;
      throw error("loop-bounds-depend", "the domain of `{}` uses `{}`, so it must come after that iterator",
                  iter.var.name(), var.name())
          .at(edit.locate(path.back()));
    }
  }
  edit.replace(path, std::move(reordered));
  edit.keepsLoopKindsLegal = true;
}

}  // namespace tirc
