#include "tirc/schedule/primitives/transform_block_layout.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "tirc/ir/analysis/pair.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

Error badMap(const Edit& edit, const Block& block, std::string_view reason) {
  return error("block-layout-map", "the index map does not fit block `{}`: {}", block.name, reason)
      .at(edit.function.locate(block.span));
}

IterKind kindOf(const Edit& edit, const Block& block, const Domain& domain, const Expr& output) {
  std::optional<IterKind> kind;
  for (auto [iter, values] : llvm::zip(block.iters, domain)) {
    if (!uses(output, iter.var) || values.range.extent.is(1)) continue;
    if (kind && kind != iter.kind) {
      throw badMap(edit, block, fmt::format("`{}` mixes iterators of different kinds", toText(output)))
          .help("compute each result from spatial iterators alone or from reduce iterators alone");
    }
    kind = iter.kind;
  }
  return kind.value_or(IterKind::Spatial);
}

std::vector<BlockIter> newIterators(const Edit& edit, const BlockNest& nest, const Mapping& map) {
  std::vector<BlockIter> iters;
  for (const Expr& output : map.results) {
    std::optional<Range> range = output.type().isInteger() && !readsMemory(output)
                                     ? rangeOver(nest.outside, output, map.domain)
                                     : std::nullopt;
    if (!range) {
      throw badMap(edit, nest.block, fmt::format("`{}` is not an index with a known range", toText(output)));
    }

    iters.push_back({Var(fmt::format("v{}", iters.size()), output.type()),
                     kindOf(edit, nest.block, map.domain, output), *range});
  }
  return iters;
}

/// An injective map fills a box that holds its values and has as many points as its domain. This settles
/// symbolic extents, where the inverse divides by a variable.
bool haveSameVolume(const Facts& facts, const Domain& domain, const std::vector<BlockIter>& iters) {
  Expr before = intImm(1, kInt64);
  Expr after = before;
  for (const VarRange& entry : domain) {
    if (!facts.prove(le(0, entry.range.extent))) return false;
    before = before * entry.range.extent;
  }
  for (const BlockIter& iter : iters) after = after * iter.domain.extent;
  return facts.provesEqual(before, after);
}

/// Of two instances that meet in an element, the one that ran first still does.
void checkOrder(const Edit& edit, const BlockNest& nest, const std::vector<Expr>& outputs) {
  Accesses accesses = collectAccesses(edit.function, nest.path);
  std::vector<size_t> loops(nest.loops.size());
  std::iota(loops.begin(), loops.end(), nest.depth);
  std::vector<Expr> order = substitute(outputs, contextInside(edit.function, nest.path).values);
  for (const Access& first : accesses) {
    for (const Access& second : accesses) {
      bool commute = first.update != 0 && first.update == second.update;
      if ((!first.isWrite && !second.isWrite) || commute ||
          !findEarlierOverlap(edit.function, first, second, nest.depth))
        continue;
      InstancePair pair(edit.function, first, second, nest.depth);
      Expr reversed = boolImm(false);
      for (const Expr& index : llvm::reverse(order)) {
        reversed = either(gt(index, pair.second(index)), both(eq(index, pair.second(index)), reversed));
      }
      if (std::optional<Conflict> conflict =
              pair.find(both(pair.ordered(loops, Direction::Earlier), reversed))) {
        throw conflict
            ->explain(
                error("block-layout-dependence",
                      "in the new loops of block `{}`, two uses of an element of `{}` would change places",
                      nest.block.name, first.buffer->name),
                edit.function)
            .help("keep the order of the iterators along which one instance reads what another wrote");
      }
    }
  }
}

}  // namespace

void TransformBlockLayout::apply(Edit& edit) const {
  BlockNest nest = wholeNest(edit, edit.pathTo(block));
  requirePerfect(edit, nest, "transform the block before computing other blocks in its loops");
  const Block& old = nest.block;
  if (indexMap.inputs.size() != old.iters.size()) {
    throw badMap(edit, old,
                 fmt::format("it takes {} indices, and the block has {} iterators", indexMap.inputs.size(),
                             old.iters.size()));
  }
  std::optional<Domain> domain = iteratorDomain(nest);
  std::vector<Expr> oldIters;
  Mapping bindings{domainOf(nest.loops), old.predicate};
  for (const BlockIter& iter : old.iters) {
    oldIters.push_back(iter.var);
    bindings.results.push_back(iter.binding);
  }
  std::optional<Preimage> iteration =
      domain ? invert(within(nest.outside, *domain), bindings, oldIters) : std::nullopt;
  if (!iteration) {
    throw error("nontrivial-binding", "the iterators of block `{}` do not tell its instances apart", old.name)
        .at(edit.function.locate(old.span))
        .note(isInjective(nest.outside, bindings).collision)
        .help("transform the block while each iterator is still bound to a loop of its own");
  }

  Mapping map{*domain, {}, indexMap.apply(oldIters)};
  std::vector<BlockIter> iters = newIterators(edit, nest, map);
  Facts facts = nest.outside;
  std::vector<Expr> newIters;
  for (const BlockIter& iter : iters) {
    facts = facts.with(iter.var, iter.domain);
    newIters.push_back(iter.var);
  }
  std::optional<Preimage> inverse = invert(facts, map, newIters);
  if (!inverse) {
    throw badMap(edit, old, "it has no inverse")
        .note(isInjective(nest.outside, map).collision)
        .help("build the map from splits, fusions and permutations");
  }
  if (!haveSameVolume(nest.outside, *domain, iters) && !facts.prove(inverse->condition)) {
    throw badMap(edit, old, "some values of the new iterators would belong to no instance")
        .help("split by factors that divide the extents, or pad the block first");
  }

  VarMap<Expr> values = inverse->substitution(*domain);
  VarMap<Expr> loopValues;
  for (auto [loop, value] : llvm::zip(nest.loops, iteration->point)) loopValues[loop.var] = value;
  Block result = old;
  result.iters = std::move(iters);
  result.predicate = {};
  result = substitute(substitute(result, loopValues), values).to<Block>();
  result.predicate = unprovedPart(facts, substitute(iteration->condition, values));
  Expr started = substitute(initCondition(old), values);
  Facts running = facts.assuming(result.predicate);
  if (old.init && (!running.assuming(started).prove(initCondition(result)) ||
                   !running.assuming(initCondition(result)).prove(started))) {
    throw badMap(edit, old, "the reduction would start at another instance than the one that runs its init")
        .help("decompose the reduction first");
  }
  checkOrder(edit, nest, map.results);
  edit.replace(nest.topPath(), loopOverIterators(std::move(result), "ax"));
}

}  // namespace tirc
