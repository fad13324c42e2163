#include "tirc/schedule/primitives/fuse.h"

#include <algorithm>

#include "tirc/ir/analysis/access.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/loop_rewrite.h"

namespace tirc {
namespace {

/// The loops that `handles` stand for, which must be nested directly in this order. `top` is the first.
std::vector<For> perfectNest(const Edit& edit, const Stmt& top, const std::vector<LoopRef>& handles) {
  std::vector<For> nest = {top.to<For>()};
  for (size_t index = 1; index < handles.size(); ++index) {
    const For& outer = nest.back();
    if (outer.body.id() != handles[index].id) {
      Stmt inner = edit.pathTo(handles[index]).back();
      throw error("not-a-nest", "loop `{}` is not the only statement directly inside loop `{}`",
                  inner.to<For>().var.name(), outer.var.name())
          .at(edit.function.locate(outer.span))
          .help("list adjacent loops from the outermost inward; reorder can make them adjacent");
    }
    nest.push_back(For(outer.body.to<For>()));
  }
  return nest;
}

void requireRectangular(const Edit& edit, const std::vector<For>& nest) {
  for (const For& inner : nest) {
    for (const For& outer : nest) {
      if (!uses(inner.extent, outer.var)) continue;
      throw error("loop-bounds-depend",
                  "the extent of loop `{}` depends on `{}`, so the two cannot be one loop", inner.var.name(),
                  outer.var.name())
          .at(edit.function.locate(inner.span));
    }
  }
}

/// The widest of the loops' types, or int64 if that cannot count their iterations.
DType fusedType(const std::vector<For>& nest) {
  DType type = nest.front().var.type();
  Interval count = Interval::point(1);
  for (const For& loop : nest) {
    type = commonType(type, loop.var.type());
    count = count * Interval::point(std::max<int64_t>(loop.extent.constant().value_or(1), 1));
  }
  if (!count.isBounded()) throw error("too-large", "the fused loop would have more than 2^63 iterations");
  return count.within(Interval::of(type)) ? type : kInt64;
}

/// A negative extent means no iterations, but the product of two would mean some.
std::vector<Expr> countedExtents(const Edit& edit, const Path& path, const std::vector<For>& nest,
                                 DType type) {
  std::vector<Expr> extents;
  std::vector<size_t> doubtful;
  for (const For& loop : nest) {
    if (loop.extent.constant().value_or(-1) < 0) doubtful.push_back(extents.size());
    extents.push_back(cast(type, loop.extent));
  }
  if (doubtful.size() < 2) return extents;
  Context context = contextOf(edit.function, path);
  std::erase_if(doubtful, [&](size_t index) {
    return bool{context.facts.prove(context.resolve(ge(extents[index], 0)))};
  });
  for (size_t index = 1; index < doubtful.size(); ++index) {
    extents[doubtful[index]] = maxOf(extents[doubtful[index]], 0);
  }
  return extents;
}

}  // namespace

LoopRef Fuse::apply(Edit& edit) const {
  if (loops.empty()) throw error("bad-argument", "fuse needs at least one loop");
  Path path = edit.pathTo(loops.front());
  std::vector<For> nest = perfectNest(edit, path.back(), loops);
  std::string name;
  for (const For& loop : nest) {
    requirePlainLoop(edit, loop, kInfo.method);
    requireSteadyBounds(edit, loop, path.back(), kInfo.method);
    name += (name.empty() ? "" : "_") + loop.var.name();
  }
  requireRectangular(edit, nest);

  DType type = fusedType(nest);
  std::vector<Expr> extents = countedExtents(edit, path, nest, type);
  Var fused(derivedName(name, "_fused"), type);
  VarMap<Expr> values;
  Expr rest = fused;
  Expr stride = intImm(1, type);
  for (size_t index = nest.size(); index-- > 0;) {
    Expr digit = index > 0 ? floorMod(rest, extents[index]) : rest;
    rest = floorDiv(rest, extents[index]);
    values[nest[index].var] = extents[index].is(1) ? intImm(0, type) : digit;
    stride = extents[index] * stride;
  }
  For result{.var = fused,
             .min = intImm(0, type),
             .extent = stride,
             .body = substitute(nest.back().body, values),
             .span = nest.front().span};
  edit.replace(path, simplifyBindings(edit.function, path, result, preserveUnitIters));
  // A proof that held for the old loops may be beyond the solver once a divisor is symbolic.
  edit.keepsLoopKindsLegal = std::all_of(extents.begin() + 1, extents.end(),
                                         [](const Expr& extent) { return extent.constant().has_value(); });
  return {result.id};
}

}  // namespace tirc
