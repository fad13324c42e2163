#include "tirc/schedule/primitives/blockize.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/lift_init.h"

namespace tirc {
namespace {

/// The terms of a sum as it is written. The normal form would lose the loops of extent 1, which decide the
/// loops that later steps copy.
void addTerms(const Expr& expr, int64_t scale, std::vector<SumTerm>& terms) {
  if (expr.op() == Op::Add || expr.op() == Op::Sub) {
    addTerms(expr[0], scale, terms);
    addTerms(expr[1], expr.op() == Op::Add ? scale : -scale, terms);
  } else if (expr.op() == Op::Mul && expr[1].constant() && wrapToType(scale, kInt32) == scale &&
             wrapToType(*expr[1].constant(), kInt32) == *expr[1].constant()) {
    addTerms(expr[0], scale * *expr[1].constant(), terms);
  } else if (expr.op() == Op::Cast && expr[0].type() == kInt32 && expr.type() == kInt64) {
    std::vector<SumTerm> narrow;
    addTerms(expr[0], scale, narrow);
    for (const SumTerm& term : narrow) terms.push_back({cast(kInt64, term.factor), term.coefficient});
  } else {
    terms.push_back({expr, scale});
  }
}

Expr plus(const Expr& sum, const Expr& factor, int64_t coefficient) {
  return coefficient < 0 ? sum - factor * -coefficient : sum + factor * coefficient;
}

/// Takes a block's bindings apart into those of a new outer block, over the loops outside a nest, and the
/// block's own, over the loops of the nest.
class Division {
 public:
  /// An iterator that `outerIters` already holds with the same binding is shared.
  Division(const Edit& edit, const BlockNest& nest, std::vector<BlockIter>& outerIters)
      : edit_(edit), nest_(nest), outerIters_(outerIters), innerVars_(variablesOf(domainOf(nest.loops))) {
    for (const Stmt& loop : loopsAbove(nest.topPath())) outerLoops_.push_back(loop.to<For>());
    outerVars_ = variablesOf(domainOf(outerLoops_));
  }

  /// Moves the parts of the predicate that do not depend on the nest's loops outside.
  Expr takeOuterPredicate() {
    for (const Expr& part : conjuncts(nest_.block.predicate)) {
      if (!usesAny(part, innerVars_)) outerPredicate_ = both(outerPredicate_, part);
    }
    return outerPredicate_;
  }

  /// The nest as it stands inside the outer block. The block keeps its init, and with `keepsReduction` the
  /// meaning of it too.
  BlockNest divide(bool preserveUnitIters, bool keepsReduction) {
    BlockNest inner = nest_;
    inner.block.iters.clear();
    inner.block.predicate = {};
    for (auto [position, iter] : llvm::enumerate(nest_.block.iters)) {
      divideIterator(iter, position, preserveUnitIters, inner.block.iters);
      if (!keepsReduction || iter.kind != IterKind::Reduce) continue;
      if (!inner.block.iters.empty() && uses(values_[iter.var], inner.block.iters.back().var))
        inner.block.iters.pop_back();
      inner.block.iters.push_back({iter.var, iter.kind, iter.domain, overOuterIterators(iter.binding)});
      values_.erase(iter.var);
    }
    inner.block = substitute(inner.block, values_).to<Block>();
    for (const Expr& part : conjuncts(nest_.block.predicate)) {
      if (outerPredicate_ && !usesAny(part, innerVars_)) continue;
      inner.block.predicate = both(inner.block.predicate, overOuterIterators(part));
    }
    for (For& loop : inner.loops) {
      loop.min = overOuterIterators(loop.min);
      loop.extent = overOuterIterators(loop.extent);
    }
    inner.outside = inner.outside.assuming(outerPredicate_);
    for (const BlockIter& iter : outerIters_) inner.outside = inner.outside.withValue(iter.var, iter.binding);
    return inner;
  }

  /// An expression over the old iterators, over the new ones.
  Expr translate(const Expr& expr) const { return substitute(expr, values_); }

 private:
  /// `rest`, over the outer loops, is `start`, over the outer iterators.
  struct Offset {
    Expr rest;
    Expr start;
  };

  Separated separateTerms(const Expr& expr) const {
    std::vector<SumTerm> terms;
    addTerms(expr, 1, terms);
    Separated parts{constantOf(0, expr.type()), constantOf(0, expr.type())};
    for (const SumTerm& term : terms) {
      if (usesAny(term.factor, innerVars_) && usesAny(term.factor, outerVars_)) {
        Separated mixed = separate(nest_.facts(), term.factor, innerVars_);
        parts = {plus(parts.rest, mixed.rest, term.coefficient),
                 plus(parts.dependent, mixed.dependent, term.coefficient)};
      } else {
        Expr& side = usesAny(term.factor, innerVars_) ? parts.dependent : parts.rest;
        side = plus(side, term.factor, term.coefficient);
      }
    }
    return parts;
  }

  /// `rest / step`, or null unless that is exact.
  Expr exactQuotient(const Expr& rest, const Expr& step) const {
    std::vector<SumTerm> terms;
    addTerms(rest, 1, terms);
    Expr quotient = constantOf(0, rest.type());
    for (const SumTerm& term : terms) {
      if (step.constant() && floorMod(term.coefficient, *step.constant()) == 0) {
        quotient = plus(quotient, term.factor, floorDiv(term.coefficient, *step.constant()));
        continue;
      }
      Expr value = term.factor * term.coefficient;
      Expr part = nest_.outside.simplify(floorDiv(value, step));
      for (size_t side = 0; value.op() == Op::Mul && side < 2; ++side) {
        if (nest_.outside.provesEqual(value[side], step)) part = value[1 - side];
      }
      if (!nest_.outside.provesEqual(part * step, value)) return {};
      quotient = quotient + part;
    }
    return quotient;
  }

  Range requireRange(const std::vector<For>& loops, const Facts& facts, const Expr& expr,
                     const std::vector<Expr>& conditions) const {
    std::optional<Range> range = rangeOver(facts, expr, domainOf(loops), conditions);
    if (!range) throw inseparable(expr);
    return *range;
  }

  void divideIterator(const BlockIter& iter, size_t position, bool preserveUnitIters,
                      std::vector<BlockIter>& innerIters) {
    Separated parts = separateTerms(iter.binding);
    if (usesAny(parts.dependent, outerVars_)) throw inseparable(iter.binding);
    std::vector<Expr> innerGuards = conjuncts(nest_.block.predicate);
    llvm::erase_if(innerGuards, [&](const Expr& guard) { return usesAny(guard, outerVars_); });
    Range tile = requireRange(nest_.loops, nest_.outside, parts.dependent, innerGuards);
    if (usesAny(tile.min, outerVars_) || usesAny(tile.extent, outerVars_)) {
      std::vector<For> all = outerLoops_;
      llvm::append_range(all, nest_.loops);
      tile = requireRange(all, scopeFacts(), parts.dependent, innerGuards);
    }
    Expr rest = parts.rest + tile.min;
    Expr step = tile.extent;
    Expr binding = exactQuotient(rest, step);
    if (!binding) {
      // Tiles that overlap or leave gaps are named by where they start.
      binding = rest;
      step = constantOf(1, rest.type());
    }
    BlockIter outer{Var(iter.var.name() + "_o", iter.var.type()), iter.kind,
                    requireRange(outerLoops_, scopeFacts(), binding, conjuncts(outerPredicate_)), binding};
    if (position < outerIters_.size() && equal(outerIters_[position].binding, binding) &&
        outerIters_[position].kind == iter.kind) {
      outer = outerIters_[position];
    } else {
      outerIters_.push_back(outer);
    }
    bool isFixed = binding.constant() || (outer.domain.extent.is(1) && outer.domain.min.constant());
    bool namesOuter = !isFixed || (tile.extent.is(1) && preserveUnitIters);
    Expr start = (namesOuter ? Expr(outer.var) : binding.constant() ? binding : outer.domain.min) * step;
    offsets_.push_back({rest, start});
    values_[iter.var] = start;
    if (tile.extent.is(1)) return;
    Var var(iter.var.name() + "_i", iter.var.type());
    innerIters.push_back({var, iter.kind, rangeOf(tile.extent), parts.dependent - tile.min});
    values_[iter.var] = start + var;
  }

  Facts scopeFacts() const {
    Path inside = scopeOf(nest_.path);
    inside.push_back(nest_.path[inside.size()]);
    return factsAt(edit_.function, inside);
  }

  /// The outer loops are out of sight inside the new block, so a guard or a bound must say the same through
  /// its iterators.
  Expr overOuterIterators(const Expr& expr) const {
    if (!usesAny(expr, outerVars_)) return expr;
    if (expr.type().isInteger()) {
      Separated parts = separateTerms(expr);
      if (!usesAny(parts.dependent, outerVars_)) {
        std::vector<Offset> candidates{{constantOf(0, expr.type()), constantOf(0, expr.type())}};
        llvm::append_range(candidates, offsets_);
        for (const BlockIter& iter : outerIters_) candidates.push_back({iter.binding, iter.var});
        for (const Offset& offset : candidates) {
          Expr left = nest_.outside.simplify(parts.rest - offset.rest);
          if (!usesAny(left, outerVars_)) return cast(expr.type(), offset.start + parts.dependent + left);
        }
      }
    }
    if (expr.operands().empty()) throw inseparable(expr);
    return mapOperands(expr, [&](const Expr& operand) { return overOuterIterators(operand); });
  }

  Error inseparable(const Expr& expr) const {
    return error("blockize-inseparable",
                 "the instances of block `{}` do not form tiles: `{}` does not separate into a "
                 "part for the new block and a part for the loops inside it",
                 nest_.block.name, toText(expr))
        .at(edit_.function.locate(nest_.block.span))
        .help(
            "split each axis into an outer and an inner loop before fusing loops, and blockize the inner "
            "ones");
  }

  const Edit& edit_;
  const BlockNest& nest_;
  std::vector<BlockIter>& outerIters_;
  std::vector<Var> innerVars_;
  std::vector<For> outerLoops_;
  std::vector<Var> outerVars_;
  Expr outerPredicate_;
  VarMap<Expr> values_;
  std::vector<Offset> offsets_;
};

/// Widens the block's regions over its loops and iterators, and merges them into `into` by buffer.
void addRegions(const BlockNest& inner, const std::vector<Region>& regions, std::vector<Region>& into) {
  const Facts& facts = inner.outside;
  Domain domain = domainOf(inner.loops);
  for (const BlockIter& iter : inner.block.iters) domain.push_back({iter.var, iter.domain});
  for (const Region& region : regions) {
    auto known = llvm::find_if(into, [&](const Region& other) { return other.buffer == region.buffer; });
    Region widened = wholeRegion(region.buffer);
    for (auto [axis, range] : llvm::enumerate(region.ranges)) {
      Bounds bounds{relax(facts, range.min, domain).low,
                    relax(facts, range.min + range.extent - 1, domain).high};
      if (known != into.end()) {
        const Range& other = known->ranges[axis];
        bounds = unite(facts, bounds, {other.min, other.min + other.extent - 1});
      }
      if (bounds.low && bounds.high)
        widened.ranges[axis] = {bounds.low, facts.simplify(bounds.high - bounds.low + 1)};
    }
    (known == into.end() ? into.emplace_back() : *known) = std::move(widened);
  }
}

void addRegions(const BlockNest& inner, Block& outer) {
  addRegions(inner, inner.block.reads, outer.reads);
  addRegions(inner, inner.block.writes, outer.writes);
}

Stmt liftedInit(const Edit& edit, const BlockNest& nest, BlockNest inner, const Expr& starts,
                const Block& outer) {
  checkInitCanRise(edit, nest);
  Expr when = both(inner.block.predicate, inner.overLoops(starts));
  if (!inner.facts().assuming(when).prove(initCondition(outer))) {
    throw error("init-cannot-move", "the init of block `{}` does not run in the first tile of its reduction",
                nest.block.name)
        .at(edit.locate(nest.block.init))
        .help("decompose the reduction first");
  }
  inner.outside = inner.outside.assuming(initCondition(outer));
  inner.block.annotations = {};
  VarMap<Expr> renames;
  for (BlockIter& iter : inner.block.iters) {
    Var renamed(iter.var.name() + "_init", iter.var.type());
    renames[iter.var] = renamed;
    iter.var = renamed;
  }
  inner.block = substitute(inner.block, renames).to<Block>();
  return makeInitNest(edit, inner, when, "").stmt;
}

BlockRef blockizeLoop(Edit& edit, const Path& path, bool preserveUnitIters) {
  BlockNest nest = nestBeneath(edit, path, "to wrap several blocks, pass them to `blockize` as a list");
  Block outer{.name = nest.block.name + "_o", .span = nest.block.span};
  Division division(edit, nest, outer.iters);
  outer.predicate = division.takeOuterPredicate();
  BlockNest inner = division.divide(preserveUnitIters, false);
  addRegions(inner, outer);
  if (nest.block.init) {
    outer.init = liftedInit(edit, nest, inner, division.translate(initCondition(nest.block)), outer);
    inner.block = withoutInit(std::move(inner.block));
  }
  outer.body = wrapInLoops(inner.loops, inner.block);
  BlockRef handle(outer.id);
  edit.replace(path, std::move(outer));
  return handle;
}

Error notConsecutive(const Edit& edit, const Path& path, std::string_view reason) {
  return error("blockize-list", "block `{}` {}", path.back().to<Block>().name, reason)
      .at(edit.locate(path.back()))
      .help("list blocks that follow one another beneath one loop or block, in their order");
}

/// The position in every path of the statements that the new block will hold.
size_t siblingDepth(const Edit& edit, const std::vector<Path>& paths) {
  const Path& first = paths.front();
  size_t depth = first.size() - 1;
  for (const Path& path : paths) {
    depth = std::min<size_t>(
        depth,
        std::ranges::mismatch(first, path, [](const Stmt& a, const Stmt& b) { return a.same(b); }).in1 -
            first.begin());
  }
  std::vector<Stmt> siblings = statementsOf(first[depth - 1].as<Seq>() ? first[depth - 1] : first[depth]);
  auto expected = llvm::find_if(siblings, [&](const Stmt& stmt) { return stmt.same(first[depth]); });
  for (const Path& path : paths) {
    if (scopeOf(path).size() > depth) throw notConsecutive(edit, path, "is in another scope than the rest");
    if (expected == siblings.end() || !expected->same(path[depth])) {
      throw notConsecutive(edit, path, "does not come straight after the one before it in the list");
    }
    ++expected;
  }
  return depth;
}

BlockRef blockizeBlocks(Edit& edit, const std::vector<BlockRef>& blocks, bool preserveUnitIters) {
  if (blocks.empty())
    throw error("blockize-list", "the list of blocks is empty").help("give at least one block");
  std::vector<Path> paths;
  for (const BlockRef& block : blocks) {
    scopeOf(paths.emplace_back(edit.pathTo(block)));
  }
  size_t depth = siblingDepth(edit, paths);
  Block outer{.name = "outer_", .span = paths.front().back().span()};
  std::vector<Stmt> nests;
  for (const Path& path : paths) {
    BlockNest nest = nestFrom(edit, path, depth);
    if (!nest.isPerfect())
      throw notConsecutive(edit, path, "shares its loops with a statement that is not in the list");
    BlockNest inner =
        Division(edit, nest, outer.iters).divide(preserveUnitIters, static_cast<bool>(nest.block.init));
    addRegions(inner, outer);
    outer.name += nest.block.name + "_";
    nests.push_back(wrapInLoops(inner.loops, inner.block));
  }
  outer.body = sequence(std::move(nests));
  BlockRef handle(outer.id);

  Path replaced(paths.front().begin(), paths.front().begin() + depth + 1);
  std::vector<Stmt> stmts{outer};
  if (paths.size() > 1) {
    Stmt first = replaced.back();
    replaced.pop_back();
    stmts = statementsOf(replaced.back());
    auto position = llvm::find_if(stmts, [&](const Stmt& stmt) { return stmt.same(first); });
    *position = outer;
    stmts.erase(position + 1, position + paths.size());
  }
  edit.replace(replaced, sequence(std::move(stmts)));
  return handle;
}

}  // namespace

BlockRef Blockize::apply(Edit& edit) const {
  if (const auto* loop = std::get_if<LoopRef>(&target))
    return blockizeLoop(edit, edit.pathTo(*loop), preserveUnitIters);
  return blockizeBlocks(edit, std::get<std::vector<BlockRef>>(target), preserveUnitIters);
}

}  // namespace tirc
