#include "tirc/schedule/primitives/rfactor.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "tirc/ir/analysis/recompute.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

constexpr std::string_view kOneBlockHelp =
    "factor the reduction before computing other blocks inside its loops";

/// A reduction that has been found fit to factor.
struct Reduction {
  /// From the outermost loop that the reduction runs over.
  BlockNest nest;
  Update update;
  For factored;
  /// The loops that feed reduce iterators, `factored` among them, and the same without it.
  std::vector<For> reduceLoops;
  std::vector<For> otherReduceLoops;

  bool reducesOver(const For& loop) const {
    return llvm::any_of(reduceLoops, [&](const For& other) { return other.id == loop.id; });
  }
};

Error cannotFactor(const Edit& edit, const Reduction& reduction, std::string_view reason) {
  return error("rfactor-loop", "cannot factor block `{}` over loop `{}`: {}", reduction.nest.block.name,
               reduction.factored.var.name(), reason)
      .at(edit.function.locate(reduction.nest.block.span));
}

Update requireUpdate(const Edit& edit, const Block& block) {
  std::optional<Update> update = matchUpdate(block.body);
  auto isScalar = [](const Store& store) { return !store.mask && !store.value.type().isVector(); };
  if (!update || !block.matches.empty() || !llvm::all_of(update->stores, isScalar)) {
    throw error("not-a-reduction", "block `{}` does not fold terms with an associative rule", block.name)
        .at(edit.locate(block.body), "partial results of this could not be combined")
        .help(
            "rfactor takes sums, products, minima, maxima, logical and bitwise folds, several of those side "
            "by "
            "side, and an argmin or argmax");
  }
  return *update;
}

Reduction findReduction(const Edit& edit, const Path& path) {
  const For& factored = path.back().to<For>();
  BlockNest inner = nestBeneath(edit, path, kOneBlockHelp);
  size_t top = scopeOf(path).size();
  while (top < inner.top && !(path[top].as<For>() && inner.feedsReduce(path[top].to<For>()))) ++top;
  Reduction reduction{.nest = nestFrom(edit, inner.path, top), .factored = factored};
  const BlockNest& nest = reduction.nest;
  requirePerfect(edit, nest, kOneBlockHelp);
  requireNoAliases(edit, nest);
  reduction.update = requireUpdate(edit, nest.block);
  for (const For& loop : nest.loops) {
    if (loop.id == factored.id) reduction.factored = loop;
    if (loop.id != factored.id && !nest.feedsReduce(loop)) continue;
    if (nest.feedsSpatial(loop) && (loop.id == factored.id || !loop.extent.is(1))) {
      throw cannotFactor(edit, reduction, fmt::format("loop `{}` feeds a spatial iterator", loop.var.name()))
          .help("choose a loop that feeds only reduce iterators, and keep it apart from the spatial loops");
    }
    if (nest.feedsSpatial(loop)) continue;
    reduction.reduceLoops.push_back(loop);
    if (loop.id != factored.id) reduction.otherReduceLoops.push_back(loop);
  }
  if (factored.loopKind != LoopKind::Serial) {
    throw cannotFactor(edit, reduction, "the loop is not serial")
        .help("factor first, and then change the kind of the new block's loop");
  }
  return reduction;
}

/// The map from the nest's other loops to the element that they accumulate into.
Mapping elementOfLoops(const Reduction& reduction, const BlockNest& nest, const Store& store) {
  std::vector<For> loops;
  llvm::copy_if(nest.loops, std::back_inserter(loops),
                [&](const For& loop) { return !reduction.reducesOver(loop); });
  return {domainOf(loops), substitute(nest.block.predicate, firstIteration(reduction.reduceLoops)),
          nest.overLoops(store.indices)};
}

/// Each element is accumulated by exactly one sweep of the reduce loops.
void checkElements(const Edit& edit, const Reduction& reduction) {
  const BlockNest& nest = reduction.nest;
  std::vector<Var> varying = variablesOf(domainOf(reduction.reduceLoops));
  for (const BlockIter& iter : nest.block.iters) {
    if (iter.kind == IterKind::Reduce) varying.push_back(iter.var);
  }
  auto varies = [&](const Expr& expr) { return usesAny(expr, varying) || readsMemory(expr); };
  for (const For& loop : nest.loops) {
    bool staysInBoth = !reduction.reducesOver(loop) || loop.id == reduction.factored.id;
    if (staysInBoth && (varies(loop.min) || varies(loop.extent))) {
      throw cannotFactor(edit, reduction,
                         fmt::format("the range of loop `{}` depends on a reduce loop", loop.var.name()))
          .help("factor the outer of the two loops");
    }
  }
  for (const Store& store : reduction.update.stores) {
    if (llvm::any_of(store.indices, varies)) {
      throw cannotFactor(edit, reduction,
                         fmt::format("the element of `{}` changes during the reduction", store.buffer->name))
          .help("index the result with spatial iterators alone");
    }
    if (Injectivity once = isInjective(nest.outside, elementOfLoops(reduction, nest, store)); !once) {
      throw cannotFactor(edit, reduction,
                         fmt::format("other loops return to the same element of `{}`", store.buffer->name))
          .note(once.collision)
          .help("move the loops that repeat the block outside its reduce loops");
    }
  }
}

/// The init sets up nothing but the accumulators, just in the first iteration of the reduce loops, and each
/// partial result has its first term in the first iteration of the loops that are left.
void checkStart(const Edit& edit, const Reduction& reduction) {
  const BlockNest& nest = reduction.nest;
  Expr guard = both(nest.block.predicate, boolImm(true));
  Expr claim = substitute(guard, firstIteration(reduction.otherReduceLoops));
  Expr starts = nest.overLoops(initCondition(nest.block));
  std::vector<Expr> atFirst;
  for (const For& loop : reduction.reduceLoops) atFirst.push_back(eq(loop.var, loop.min));
  VarMap<Expr> first = firstIteration(reduction.reduceLoops);
  claim = allOf({claim, substitute(both(guard, starts), first), either(logicalNot(starts), allOf(atFirst))});
  if (Answer answer = nest.facts().assuming(guard).prove(claim); !answer) {
    throw cannotFactor(edit, reduction,
                       "the reduction does not start in the first iteration of its loops, and only there")
        .note(answer.refuted() ? "see " + answer.witness.describe(variablesOf(domainOf(nest.loops))) : "")
        .help("bind each reduce iterator so that it takes the first value of its domain first, and once");
  }
  if (!nest.block.init) return;

  auto check = [&](const Buffer& buffer, const std::vector<Expr>& indices, bool isWrite) {
    auto store = llvm::find_if(reduction.update.stores, [&](const Store& s) { return s.buffer == buffer; });
    if (store == reduction.update.stores.end() ? !isWrite : equal(store->indices, indices)) return;
    throw cannotFactor(
        edit, reduction,
        fmt::format("its init uses an element of `{}` that is not the accumulator", buffer->name))
        .help("move that statement into a block of its own");
  };
  walk(nest.block.init, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) check(store->buffer, store->indices, true);
  });
  walkExprs(nest.block.init, [&](const Expr& expr) {
    if (const auto* read = expr.as<Load>()) check(read->buffer, read->indices(), false);
    if (const auto* data = expr.as<BufferData>()) check(data->buffer, {Expr()}, true);
  });
}

/// Whether all partial results of `nest` can be computed before it starts.
bool canPrecompute(const Function& function, const Reduction& reduction, const BlockNest& nest) {
  Accesses beneath = collectAccesses(function, nest.topPath());
  auto isAccumulator = [&](const Buffer& buffer) {
    return llvm::any_of(reduction.update.stores, [&](const Store& store) { return store.buffer == buffer; });
  };
  for (const Access& read : beneath) {
    if (read.isWrite || !read.isUnder(nest.block.id) || isAccumulator(read.buffer)) continue;
    for (const Access& write : beneath) {
      if (write.isWrite && findEarlierOverlap(function, write, read, nest.depth)) return false;
    }
  }
  return llvm::all_of(reduction.update.stores, [&](const Store& store) {
    return isInjective(nest.outside, elementOfLoops(reduction, nest, store)) ||
           (nest.block.init &&
            recomputesSameValues(function, collectAccesses(function), store.buffer, nest.depth));
  });
}

/// The loops that the partial results get copies of. As in TVM, they are all of those in which the block
/// comes first, as far as that is legal.
BlockNest nestToCopy(const Edit& edit, const Reduction& reduction) {
  const Path& path = reduction.nest.path;
  size_t top = reduction.nest.top;
  auto startsWith = [](const Stmt& parent, const Stmt& child) {
    const auto* loop = parent.as<For>();
    if (loop) return !readsMemory(loop->min) && !readsMemory(loop->extent);
    return parent.as<Seq>() && parent.to<Seq>().stmts.front().same(child);
  };
  while (startsWith(path[top - 1], path[top])) --top;
  for (; top < reduction.nest.top; ++top) {
    if (!path[top].as<For>()) continue;
    BlockNest nest = nestFrom(edit, path, top);
    if (canPrecompute(edit.function, reduction, nest)) return nest;
  }
  return reduction.nest;
}

/// For an argmax that leaves ties to the order of the terms: an accumulator that is carried along with the
/// key.
std::optional<size_t> orderDependentPart(const Update& update) {
  for (auto [index, rule] : llvm::enumerate(update.combined)) {
    if (rule.operands().size() == 3 && !uses(rule[0], update.accumulated[index])) return index;
  }
  return std::nullopt;
}

/// The constant that the init stores to an accumulator, or null.
Expr initialConstant(const Block& block, const Buffer& buffer) {
  for (const Stmt& stmt : statementsOf(block.init)) {
    const auto* store = stmt.as<Store>();
    if (!store) return {};
    if (store->buffer == buffer)
      return store->value.operands().empty() && !store->value.as<VarNode>() ? store->value : Expr();
  }
  return {};
}

/// What each partial result starts from. The init itself stays with the combining block, so it counts once.
std::vector<Expr> startingValues(const Block& block, const Update& update) {
  std::vector<Expr> constants;
  for (const Store& store : update.stores) constants.push_back(initialConstant(block, store.buffer));
  // Where a term may count twice, the init's own constant serves, and reads better than the identity.
  bool useConstants =
      statementsOf(block.init).size() == constants.size() && !orderDependentPart(update) &&
      llvm::all_of(constants, [](const Expr& constant) { return static_cast<bool>(constant); });
  std::vector<Expr> values;
  for (auto [op, identity, constant] : llvm::zip(update.ops, update.identities, constants)) {
    const auto* real = constant ? constant.as<FloatImm>() : nullptr;
    if (op == Op::Add && identity.type().isFloat() &&
        (!real || (real->value == 0 && std::signbit(real->value)))) {
      values.push_back(floatImm(-0.0, identity.type()));
    } else {
      values.push_back(useConstants && op != Op::Add && op != Op::Mul && op != Op::BitXor ? constant
                                                                                          : identity);
    }
  }
  return values;
}

/// Builds the two blocks.
class Factoring {
 public:
  Factoring(const Edit& edit, const Reduction& reduction, int64_t factorAxis)
      : reduction_(reduction),
        block_(reduction.nest.block),
        update_(reduction.update),
        starts_(startingValues(block_, update_)),
        factor_("v" + reduction.factored.var.name(), reduction.factored.var.type()) {
    trackPositionsIfNeeded(edit);
    Expr extent = largestExtent(edit);
    for (const Store& store : update_.stores) {
      auto rank = static_cast<int64_t>(store.buffer.rank());
      if (factorAxis < -rank - 1 || factorAxis > rank) {
        throw error("rfactor-axis", "factor_axis is {}, but `{}` has {} dimensions", factorAxis,
                    store.buffer->name, rank)
            .help(fmt::format("give a position from {} to {}", -rank - 1, rank));
      }
      int64_t axis = factorAxis < 0 ? factorAxis + rank + 1 : factorAxis;
      BufferNode fields{.name = store.buffer->name + ".rf",
                        .type = store.buffer->type,
                        .shape = store.buffer->shape,
                        .scope = store.buffer->scope};
      fields.shape.insert(fields.shape.begin() + axis, extent);
      Store partial{.buffer = Buffer(std::move(fields)), .indices = store.indices, .span = store.span};
      partial.indices.insert(partial.indices.begin() + axis, factor_ - reduction.factored.min);
      allocations_.push_back(partial.buffer);
      partials_.push_back(std::move(partial));
    }
  }

  const std::vector<Buffer>& allocations() const { return allocations_; }

  Block partialBlock() const {
    const For& factored = reduction_.factored;
    Block block{.name = block_.name + "_rf",
                .predicate = block_.predicate,
                .annotations = block_.annotations,
                .span = block_.span};
    block.iters.push_back({factor_, IterKind::Spatial, factored.range(), factored.var});
    VarMap<Expr> loopValues{{factored.var, factor_}};
    auto addIterator = [&](const For& loop) {
      if (loopValues.contains(loop.var)) return;
      Var var("v" + loop.var.name(), loop.var.type());
      block.iters.push_back({var, IterKind::Reduce, loop.range(), loop.var});
      loopValues[loop.var] = var;
    };
    std::vector<const BlockIter*> replaced;
    for (const BlockIter& iter : block_.iters) {
      if (iter.kind != IterKind::Reduce || (!uses(iter.binding, factored.var) && !tracksPositions_)) {
        block.iters.push_back(iter);
        continue;
      }
      replaced.push_back(&iter);
      for (const Var& var : variablesOf(iter.binding)) {
        auto loop = llvm::find_if(reduction_.otherReduceLoops, [&](const For& l) { return l.var == var; });
        if (loop != reduction_.otherReduceLoops.end()) addIterator(*loop);
      }
    }
    VarMap<Expr> values = loopValues;
    for (const BlockIter* iter : replaced) values[iter->var] = substitute(iter->binding, loopValues);
    std::vector<Expr> terms = substitute(update_.terms, values);
    if (llvm::any_of(block.iters, [](const BlockIter& iter) { return iter.kind == IterKind::Reduce; })) {
      block.init = storeAll(partials_, starts_);
      block.body = update_.apply(partials_, terms);
    } else {
      block.body = storeAll(partials_, terms);
    }
    return withInferredRegions(std::move(block));
  }

  Block combiningBlock() const {
    const For& factored = reduction_.factored;
    Block block = block_;
    block.iters = {{factor_, IterKind::Reduce, factored.range(), factored.var}};
    VarMap<Expr> atStart;
    for (const BlockIter& iter : block_.iters) {
      if (iter.kind == IterKind::Reduce) {
        atStart[iter.var] = iter.domain.min;
      } else {
        block.iters.push_back(iter);
      }
    }
    // A partial result exists only if its first term does.
    const std::vector<For>& gone = reduction_.otherReduceLoops;
    std::vector<For> left;
    llvm::copy_if(reduction_.nest.loops, std::back_inserter(left),
                  [&](const For& loop) { return isLeft(loop); });
    block.predicate = unprovedPart(within(reduction_.nest.outside, domainOf(left)),
                                   both(substitute(block_.predicate, firstIteration(gone)), allRun(gone)));
    std::vector<Expr> values;
    for (const Store& partial : partials_) values.push_back(load(partial.buffer, partial.indices));
    block.init = substitute(substitute(block_.init, atStart), firstIteration(gone));
    block.body = tracksPositions_ ? combineInOrder(values) : update_.apply(update_.stores, values);
    if (tracksPositions_)
      block.init = sequence({block.init, storeAll({update_.stores.back()}, {starts_.back()})});
    return withInferredRegions(std::move(block));
  }

  /// Whether a loop stays around the combining block.
  bool isLeft(const For& loop) const {
    return loop.id == reduction_.factored.id || !reduction_.reducesOver(loop);
  }

 private:
  static Stmt storeAll(std::vector<Store> targets, const std::vector<Expr>& values) {
    for (auto [target, value] : llvm::zip(targets, values)) target.value = value;
    return sequence({targets.begin(), targets.end()});
  }

  /// The partial results belong to the scope, so their shape cannot follow a loop.
  Expr largestExtent(const Edit& edit) const {
    const For& factored = reduction_.factored;
    std::vector<For> around;
    for (const Stmt& loop : loopsAbove(edit.pathTo(LoopRef{factored.id}))) around.push_back(loop.to<For>());
    if (!usesAny(factored.extent, variablesOf(domainOf(around)))) return factored.extent;
    std::optional<Range> extents = rangeOver(Facts(edit.function), factored.extent, domainOf(around));
    if (!extents)
      throw cannotFactor(edit, reduction_, "its extent has no upper bound")
          .help("split the loop and factor the inner part");
    return Facts(edit.function).simplify(extents->min + extents->extent - 1);
  }

  /// Partial results that interleave would settle an argmax's ties in another order. One more accumulator
  /// then records where each winner stood.
  void trackPositionsIfNeeded(const Edit& edit) {
    std::optional<size_t> carried = orderDependentPart(update_);
    auto outermost = llvm::find_if(reduction_.reduceLoops, [&](const For& loop) {
      return !loop.extent.is(1) || loop.id == reduction_.factored.id;
    });
    if (!carried || outermost->id == reduction_.factored.id) return;
    Expr position = intImm(0, kInt64);
    for (const For& loop : reduction_.reduceLoops) {
      if (usesAny(loop.extent, variablesOf(domainOf(reduction_.reduceLoops))) || !block_.init) {
        throw cannotFactor(edit, reduction_, "ties would be settled in another order")
            .help("factor the outermost reduce loop, or let the index decide ties");
      }
      position = position * loop.extent + (loop.var - loop.min);
    }
    const Store& model = update_.stores[*carried];
    Buffer positions(BufferNode{.name = model.buffer->name + "_position",
                                .type = kInt64,
                                .shape = model.buffer->shape,
                                .scope = model.buffer->scope});
    Var old("old_position", kInt64);
    Var incoming("new_position", kInt64);
    const Expr& rule = update_.combined[*carried];
    bool oldFirst = rule[1].same(update_.accumulated[*carried]);
    update_.combined.push_back(select(rule[0], oldFirst ? old : incoming, oldFirst ? incoming : old));
    update_.stores.push_back({.buffer = positions, .indices = model.indices, .span = model.span});
    update_.accumulated.push_back(old);
    update_.incoming.push_back(incoming);
    update_.terms.push_back(position);
    starts_.push_back(intImm(-1, kInt64));
    allocations_.push_back(positions);
    tracksPositions_ = true;
  }

  /// Applies the rule with whichever side stood earlier as the old value.
  Stmt combineInOrder(const std::vector<Expr>& values) const {
    Update ordered = update_;
    VarMap<Expr> swapped;
    for (auto [old, incoming] : llvm::zip(update_.accumulated, update_.incoming)) {
      swapped[old] = incoming;
      swapped[incoming] = old;
    }
    Expr inOrder = le(update_.accumulated.back(), update_.incoming.back());
    for (Expr& rule : ordered.combined) rule = select(inOrder, rule, substitute(rule, swapped));
    return ordered.apply(update_.stores, values);
  }

  const Reduction& reduction_;
  const Block& block_;
  Update update_;
  std::vector<Expr> starts_;
  Var factor_;
  bool tracksPositions_ = false;
  std::vector<Store> partials_;
  std::vector<Buffer> allocations_;
};

}  // namespace

BlockRef RFactor::apply(Edit& edit) const {
  Reduction reduction = findReduction(edit, edit.pathTo(loop));
  checkElements(edit, reduction);
  checkStart(edit, reduction);
  Factoring factoring(edit, reduction, factorAxis);
  BlockNest copied = nestToCopy(edit, reduction);

  Stmt partials = cloneFresh(wrapInLoops(copied.loops, factoring.partialBlock()));
  std::vector<For> left = reduction.nest.loops;
  llvm::erase_if(left, [&](const For& candidate) { return !factoring.isLeft(candidate); });
  const Path& path = reduction.nest.path;
  Stmt combined = replaceAt({path.begin() + copied.top, path.begin() + reduction.nest.top + 1},
                            wrapInLoops(left, factoring.combiningBlock()));
  replaceAndAllocate(edit, copied.topPath(), sequence({partials, combined}), factoring.allocations());
  return BlockRef(childBlocks(partials).front().id());
}

}  // namespace tirc
