#include "tirc/schedule/primitives/decompose_padding.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

/// `store.buffer[store.indices] = inside ? value : fill`
struct Padding {
  Store store;
  Expr inside;
  Expr value;
  Expr fill;
};

Expr negation(const Expr& condition) {
  if (condition.op() == Op::Or) return both(negation(condition[0]), negation(condition[1]));
  return logicalNot(condition);
}

Padding matchPadding(const Edit& edit, const Block& block) {
  const auto* store = block.body.as<Store>();
  if (store && !block.init && block.matches.empty() && block.allocations.empty() && !store->mask &&
      llvm::none_of(store->indices, readsMemory)) {
    const Expr& choice = store->value;
    if ((choice.op() == Op::IfThenElse || choice.op() == Op::Select) && choice[0].type() == kBool &&
        !readsMemory(choice[0])) {
      if (!readsMemory(choice[2])) return {*store, choice[0], choice[1], choice[2]};
      if (!readsMemory(choice[1])) return {*store, negation(choice[0]), choice[2], choice[1]};
    }
  }
  throw error("not-a-padding", "block `{}` does not pad", block.name)
      .at(edit.locate(block.body))
      .help("the block must be one store of `T.if_then_else(condition on its iterators, value, constant)`");
}

/// Nothing in the nest can tell that the whole region was filled before it began.
void checkFillCanRise(const Edit& edit, const BlockNest& nest, const Padding& padding) {
  auto refusal = [&](std::string_view reason) {
    return error("padding-cannot-move", "the padding of block `{}` cannot be filled before loop `{}`: {}",
                 nest.block.name, nest.loops.front().var.name(), reason)
        .help("choose a loop further in");
  };
  Accesses beneath = collectAccesses(edit.function, nest.topPath());
  auto write = llvm::find_if(
      beneath, [&](const Access& access) { return access.isWrite && access.isUnder(nest.block.id); });
  for (const Access& other : beneath) {
    if (&other == &*write || other.buffer != write->buffer) continue;
    if (!other.isWrite && !findUncoveredRead(edit.function, other, {*write}, nest.depth)) continue;
    if (auto conflict = findOverlap(edit.function, other, *write, std::vector(nest.depth, Direction::Same))) {
      throw conflict->explain(refusal(fmt::format("the loop has another use for `{}`", other.buffer->name)),
                              edit.function);
    }
  }
  // An element that is written twice must be padding both times or neither.
  std::optional<Domain> domain = iteratorDomain(nest);
  Injectivity once = isInjective(
      nest.outside, {domainOf(nest.loops), nest.block.predicate, nest.overLoops(padding.store.indices)});
  bool usesLoops = usesAny(padding.inside, variablesOf(domainOf(nest.loops))) ||
                   usesAny(padding.fill, variablesOf(domainOf(nest.loops)));
  if (!once && (!domain || usesLoops || !isInjective(nest.outside, {*domain, {}, padding.store.indices}))) {
    throw refusal("different instances write one element")
        .at(edit.locate(nest.block.body))
        .note(once.collision);
  }
}

Block withValue(Block block, Store store, const Expr& value) {
  store.value = value;
  block.body = std::move(store);
  return block;
}

/// The nest from the outermost loop that runs nothing but the block.
BlockNest ownLoops(const Edit& edit, BlockNest nest) {
  while (!nest.isPerfect()) nest = nestFrom(edit, nest.path, nest.top + 1);
  return nest;
}

/// Shifts each iterator to count from the start of the interior. A loop that an iterator is bound to shrinks
/// with it; for the rest the condition becomes the block's predicate.
Stmt interiorNest(const Edit& edit, const BlockNest& own, const Padding& padding) {
  std::optional<Domain> domain = iteratorDomain(wholeNest(edit, own.path));
  Block block = withValue(own.block, padding.store, padding.value);
  std::vector<For> loops = own.loops;
  Expr guard = both(block.predicate, own.overLoops(padding.inside));
  VarMap<Expr> iterValues;
  VarMap<Expr> loopValues;
  std::vector<Expr> bounding = conjuncts(padding.inside);
  llvm::erase_if(bounding, [&](const Expr& part) { return usesAny(part, variablesOf(domainOf(loops))); });
  Facts iterFacts(edit.function);
  for (BlockIter& iter : block.iters) {
    std::optional<Range> interior =
        domain ? rangeOver(own.outside, iter.var, *domain, bounding) : std::nullopt;
    if (!interior || interior->extent.constant().value_or(1) < 1) continue;
    const auto& [low, extent] = *interior;
    iterValues[iter.var] = iter.var + low;
    iter.domain = rangeOf(extent);
    auto loop = llvm::find_if(
        loops, [&](const For& l) { return iter.binding.same(l.var) && !loopValues.contains(l.var); });
    iter.binding = iter.binding - low;
    if (loop == loops.end() ||
        !own.outside.with(iter.var, iter.domain).prove(contains(loop->range(), iter.var + low)))
      continue;
    loopValues[loop->var] = loop->var + low;
    loop->min = iter.domain.min;
    loop->extent = extent;
  }
  block.body = substitute(substitute(block.body, iterValues), loopValues);
  block.body = rewriteExprs(block.body, [&](const Expr& expr) {
    const auto* read = expr.as<Load>();
    return read ? withOperands(expr, iterFacts.simplify(expr.operands())) : expr;
  });
  for (BlockIter& iter : block.iters) {
    Expr shifted = substitute(iter.binding, loopValues);
    iter.binding = shifted.same(iter.binding) ? shifted : iterFacts.simplify(shifted);
  }
  for (For& loop : loops) {
    loop.min = substitute(loop.min, loopValues);
    loop.extent = substitute(loop.extent, loopValues);
  }
  block.predicate = unprovedPart(within(own.outside, domainOf(loops)), substitute(guard, loopValues));
  return wrapInLoops(loops, withInferredRegions(std::move(block)));
}

}  // namespace

BlockRef DecomposePadding::apply(Edit& edit) const {
  Path path = edit.pathTo(block);
  BlockNest nest = nestFrom(edit, path, loop);
  Padding padding = matchPadding(edit, nest.block);
  if (nest.facts().assuming(nest.block.predicate).prove(nest.overLoops(padding.inside))) {
    throw error("not-a-padding", "block `{}` does not pad: its condition always holds", nest.block.name)
        .at(edit.locate(nest.block.body));
  }
  checkFillCanRise(edit, nest, padding);

  Block filler = withInferredRegions(withValue(nest.block, padding.store, padding.fill));
  filler.name += "_pad_const";
  Stmt fill = cloneFresh(wrapInLoops(nest.loops, std::move(filler)));
  BlockNest own = ownLoops(edit, nest);
  Stmt rest = replaceAt({path.begin() + nest.top, path.begin() + own.top + 1},
                        interiorNest(edit, own, matchPadding(edit, own.block)));
  edit.replace(nest.topPath(), sequence({fill, rest}));
  return BlockRef(childBlocks(fill).front().id());
}

}  // namespace tirc
