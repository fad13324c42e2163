#include "tirc/schedule/primitives/decompose_reduction.h"

#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/lift_init.h"

namespace tirc {
namespace {

void checkNoReductionOutside(const Edit& edit, const BlockNest& nest) {
  for (const Stmt& stmt : loopsAbove(nest.topPath())) {
    const For& outer = stmt.to<For>();
    if (outer.extent.is(1) || !nest.feedsReduce(outer)) continue;
    throw error("reduction-loop-outside",
                "block `{}` also reduces over loop `{}`, which is outside loop `{}`", nest.block.name,
                outer.var.name(), nest.loops.front().var.name())
        .at(edit.locate(stmt), "the init would run again in each iteration of this loop")
        .help(fmt::format("decompose at `{}` or at a loop around it", outer.var.name()));
  }
}

}  // namespace

BlockRef DecomposeReduction::apply(Edit& edit) const {
  Path path = edit.pathTo(block);
  const Block& reduction = path.back().to<Block>();
  if (!reduction.init) {
    throw error("not-a-reduction", "block `{}` has no init to decompose", reduction.name)
        .at(edit.locate(path.back()))
        .help("choose a block with a `T.init()`; after `blockize`, that is the outer block");
  }
  BlockNest nest = nestFrom(edit, path, loop);
  checkNoReductionOutside(edit, nest);
  checkInitCanRise(edit, nest);
  Expr when = both(nest.block.predicate, nest.overLoops(initCondition(nest.block)));
  InitNest init = makeInitNest(edit, nest, when, "_init");

  Block update = withoutInit(reduction);
  update.name += "_update";
  Stmt updates = replaceAt({path.begin() + nest.top, path.end()}, std::move(update));
  edit.reorderedWithin = nest.topPath();
  edit.replace(nest.topPath(), sequence({init.stmt, updates}));
  return BlockRef(init.block);
}

}  // namespace tirc
