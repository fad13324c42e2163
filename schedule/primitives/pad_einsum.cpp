#include "tirc/schedule/primitives/pad_einsum.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

/// One way in which the block indexes a buffer.
struct Operand {
  Buffer buffer;
  std::vector<Expr> indices;
  bool isRead = false;
  bool isWritten = false;
  /// Null if no padded iterator indexes it.
  Buffer twin;
};

class Padder {
 public:
  Padder(const Edit& edit, BlockNest nest) : edit_(edit), nest_(std::move(nest)) {}

  void roundExtents(const std::vector<int64_t>& padding) {
    std::optional<Domain> domain = iteratorDomain(nest_);
    std::vector<Var> loopVars = variablesOf(domainOf(nest_.loops));
    Mapping bindings{domainOf(nest_.loops), nest_.block.predicate};
    std::vector<Range> box;
    paddedLoops_ = nest_.loops;
    for (auto [position, iter, multiple] : llvm::enumerate(nest_.block.iters, padding)) {
      auto loop = llvm::find_if(paddedLoops_, [&](const For& l) { return iter.binding.same(l.var); });
      bool hasOwnLoop = loop != paddedLoops_.end() && isOnlyUsedOnce(loop->var);
      Range range = hasOwnLoop ? loop->range() : domain ? (*domain)[position].range : Range{};
      if (!range.min || !range.min.is(0) || !iter.domain.min.is(0) || usesAny(range.extent, loopVars)) {
        throw nontrivial(fmt::format("`{}` does not run over a fixed range from 0", iter.var.name()));
      }
      bindings.results.push_back(iter.binding);
      box.push_back(range);
      extents_[iter.var] = range.extent;
      if (multiple > *highestValue(iter.var.type()).constant() - range.extent.constant().value_or(0)) {
        throw error("pad-einsum-padding", "a multiple of {} does not fit the type of `{}`", multiple,
                    iter.var.name());
      }
      Expr rounded = nest_.outside.simplify(ceilDiv(range.extent, multiple) * multiple);
      if (nest_.outside.provesEqual(rounded, range.extent)) continue;
      if (!hasOwnLoop)
        throw nontrivial(fmt::format("`{}` is not bound to a loop of its own", iter.var.name()));
      padded_.push_back(iter.var);
      paddedExtents_[iter.var] = loop->extent = rounded;
    }
    if (padsAnything() && !isOnto(nest_.outside, bindings, box)) {
      throw nontrivial("it leaves out some combinations of its iterators");
    }
  }

  bool padsAnything() const { return !padded_.empty(); }

  void findOperands() {
    const Block& block = nest_.block;
    if (!block.matches.empty() || !block.allocations.empty()) throw notEinsum("it has buffers of its own");
    for (const Stmt& part : {block.init, block.body}) {
      if (!part) continue;
      walkExprs(part, [&](const Expr& expr) {
        if (expr.as<BufferData>() || hasEffects(expr.op()))
          throw notEinsum(fmt::format("`{}` may touch anything", toText(expr)));
        if (const auto* read = expr.as<Load>()) operandFor(read->buffer, read->indices()).isRead = true;
      });
      walk(part, [&](const Stmt& stmt) {
        if (const auto* store = stmt.as<Store>()) {
          operandFor(store->buffer, store->indices).isWritten = true;
        } else if (!stmt.as<Seq>() && !stmt.as<Let>() && !stmt.as<If>()) {
          throw notEinsum("it holds more than stores, bindings and conditions");
        }
      });
    }
    for (Operand& operand : operands_) checkAndPad(operand);
  }

  Stmt paddedNest(std::vector<Buffer>& twins) const {
    std::vector<Stmt> stmts;
    for (const Operand& operand : operands_) {
      if (!operand.twin) continue;
      twins.push_back(operand.twin);
      if (!operand.isWritten || !isOverwritten(operand)) stmts.push_back(copyNest(operand, true));
    }
    stmts.push_back(wrapInLoops(paddedLoops_, paddedBlock()));
    for (const Operand& operand : operands_) {
      if (operand.twin && operand.isWritten) stmts.push_back(copyNest(operand, false));
    }
    return sequence(std::move(stmts));
  }

 private:
  Error nontrivial(std::string_view reason) const {
    return error("nontrivial-binding", "block `{}` cannot be padded: {}", nest_.block.name, reason)
        .at(edit_.function.locate(nest_.block.span))
        .help("pad the block before splitting, fusing or moving its loops");
  }

  Error notEinsum(std::string_view reason) const {
    return error("not-an-einsum", "block `{}` cannot be padded: {}", nest_.block.name, reason)
        .at(edit_.function.locate(nest_.block.span))
        .help("each index must be an iterator or a constant; `reindex` brings an operand into that form");
  }

  /// Whether a loop's variable decides one binding and nothing else.
  bool isOnlyUsedOnce(const Var& var) const {
    const Block& block = nest_.block;
    return llvm::count_if(block.iters, [&](const BlockIter& iter) { return uses(iter.binding, var); }) == 1 &&
           !(block.predicate && uses(block.predicate, var)) &&
           llvm::none_of(nest_.loops,
                         [&](const For& loop) { return uses(loop.min, var) || uses(loop.extent, var); });
  }

  Operand& operandFor(const Buffer& buffer, const std::vector<Expr>& indices) {
    auto found = llvm::find_if(
        operands_, [&](const Operand& o) { return o.buffer == buffer && equal(o.indices, indices); });
    return found == operands_.end() ? operands_.emplace_back(buffer, indices) : *found;
  }

  bool isIterator(const Expr& index) const {
    return index.as<VarNode>() && extents_.contains(Var::from(index));
  }

  static bool isIndexedBy(const Operand& operand, const Var& iter) {
    return llvm::any_of(operand.indices, [&](const Expr& index) { return index.same(iter); });
  }

  void checkAndPad(Operand& operand) const {
    std::string text = fmt::format("`{}[{}]`", operand.buffer->name, toText(operand.indices));
    auto mayFollowPadding = [&](const Expr& index) {
      return readsMemory(index) || llvm::any_of(variablesOf(index), [&](const Var& var) {
               return !extents_.contains(var) || paddedExtents_.contains(var);
             });
    };
    if (!operand.isWritten && llvm::none_of(operand.indices, mayFollowPadding)) return;
    for (const Expr& index : operand.indices) {
      if (!isIterator(index) && !index.constant())
        throw notEinsum(fmt::format("{} has the index `{}`", text, toText(index)));
      if (operand.isWritten && isIterator(index) &&
          llvm::count_if(operand.indices, [&](const Expr& other) { return other.same(index); }) > 1) {
        throw notEinsum(text + " writes a diagonal");
      }
    }
    if (operand.isWritten) {
      if (llvm::count_if(operands_, [&](const Operand& other) { return other.buffer == operand.buffer; }) >
          1) {
        throw notEinsum(fmt::format("it writes {} and uses other elements of that buffer", text));
      }
      for (const BlockIter& iter : nest_.block.iters) {
        if (iter.kind == IterKind::Reduce || !paddedExtents_.contains(iter.var) ||
            isIndexedBy(operand, iter.var))
          continue;
        throw notEinsum(
            fmt::format("{} does not depend on the spatial iterator `{}`", text, iter.var.name()));
      }
    }
    if (llvm::none_of(padded_, [&](const Var& iter) { return isIndexedBy(operand, iter); })) return;
    BufferNode fields{.name = operand.buffer->name + "_pad",
                      .type = operand.buffer->type,
                      .shape = operand.buffer->shape,
                      .scope = operand.buffer->scope};
    for (auto [extent, index] : llvm::zip(fields.shape, operand.indices)) {
      if (usesAny(index, padded_)) extent = paddedExtents_.at(Var::from(index));
    }
    operand.twin = Buffer(std::move(fields));
  }

  /// Whether the block sets each element of an output before it reads it.
  bool isOverwritten(const Operand& output) const {
    const Block& block = nest_.block;
    Stmt first = block.init ? block.init : block.body;
    bool startsAtEachElement = llvm::none_of(block.iters, [&](const BlockIter& iter) {
      return iter.kind == IterKind::Reduce && isIndexedBy(output, iter.var);
    });
    std::vector<For> reduceLoops = nest_.loops;
    llvm::erase_if(reduceLoops, [&](const For& loop) { return nest_.feedsSpatial(loop); });
    Expr startsFirst = substitute(nest_.overLoops(initCondition(block)), firstIteration(reduceLoops));
    return (!block.init || (startsAtEachElement && nest_.facts().prove(startsFirst))) &&
           !llvm::is_contained(bufferUses(first).reads, output.buffer) &&
           llvm::any_of(statementsOf(first), [&](const Stmt& stmt) {
             return stmt.as<Store>() && stmt.to<Store>().buffer == output.buffer && !stmt.to<Store>().mask;
           });
  }

  Stmt copyNest(const Operand& operand, bool intoTwin) const {
    Block copy{.name = operand.twin->name, .span = nest_.block.span};
    std::vector<Expr> indices;
    Expr inside = boolImm(true);
    for (const Expr& index : operand.indices) {
      Var var(fmt::format("v{}", indices.size()), index.type());
      Range range = index.constant() ? pointAt(index) : rangeOf(extents_.at(Var::from(index)));
      // A condition in the block may be what keeps an index inside its buffer.
      range.extent = cast(
          index.type(),
          nest_.outside.simplify(minOf(range.extent, operand.buffer->shape[indices.size()] - range.min)));
      if (intoTwin && usesAny(index, padded_)) {
        inside = both(inside, lt(var, range.extent));
        range.extent = paddedExtents_.at(Var::from(index));
      }
      copy.iters.push_back({var, IterKind::Spatial, range});
      indices.push_back(var);
    }
    if (intoTwin) {
      copy.body =
          Store{operand.twin, indices,
                ifThenElse(inside, load(operand.buffer, indices), constantOf(0, operand.buffer->type))};
    } else {
      copy.body = Store{operand.buffer, indices, load(operand.twin, indices)};
      // Where the block never runs, the output keeps what it had.
      Facts facts = nest_.outside;
      for (const BlockIter& iter : copy.iters) facts = facts.with(iter.var, iter.domain);
      copy.predicate = unprovedPart(facts, allRun(nest_.loops));
    }
    return loopOverIterators(withInferredRegions(std::move(copy)), "i");
  }

  /// Whether `term` is zero wherever `iter` is in its padding.
  bool vanishes(const Expr& term, const Var& iter) const {
    if (const auto* read = term.as<Load>())
      return llvm::any_of(read->indices(), [&](const Expr& index) { return index.same(iter); });
    switch (term.op()) {
      case Op::Cast:
      case Op::Abs: return vanishes(term[0], iter);
      case Op::Add:
      case Op::Sub: return vanishes(term[0], iter) && vanishes(term[1], iter);
      case Op::Mul:
        // Zero times an infinity is not zero.
        return (vanishes(term[0], iter) && (isFinite(term[1]) || vanishes(term[1], iter))) ||
               (vanishes(term[1], iter) && isFinite(term[0]));
      default: return false;
    }
  }

  static bool isFinite(const Expr& value) {
    const auto* real = value.as<FloatImm>();
    return !value.type().isFloat() || (real && std::isfinite(real->value));
  }

  /// The instances in which the body may run: all but those whose padding would change a real output.
  Expr harmlessInstances() const {
    std::optional<Update> update = matchUpdate(nest_.block.body);
    Expr condition;
    for (const Var& iter : padded_) {
      bool staysInPadding =
          llvm::all_of(operands_, [&](const Operand& o) { return !o.isWritten || isIndexedBy(o, iter); });
      bool addsZero = update && llvm::all_of(update->ops, [](Op op) { return op == Op::Add; }) &&
                      llvm::all_of(update->terms, [&](const Expr& term) { return vanishes(term, iter); });
      if (!staysInPadding && !addsZero) condition = both(condition, lt(iter, extents_.at(iter)));
    }
    return condition;
  }

  Block paddedBlock() const {
    auto twinOf = [&](const Buffer& buffer, const std::vector<Expr>& indices) {
      auto found = llvm::find_if(operands_, [&](const Operand& o) {
        return o.twin && o.buffer == buffer && equal(o.indices, indices);
      });
      return found == operands_.end() ? buffer : found->twin;
    };
    Block block = nest_.block;
    block.body = guardedBy(harmlessInstances(), block.body);
    for (BlockIter& iter : block.iters) {
      if (paddedExtents_.contains(iter.var)) iter.domain.extent = paddedExtents_.at(iter.var);
    }
    Stmt redirected = rewriteExprs(block, [&](const Expr& expr) {
      const auto* read = expr.as<Load>();
      return read ? load(twinOf(read->buffer, read->indices()), read->indices(), read->mask(), read->span)
                  : expr;
    });
    redirected = rewrite(redirected, [&](const Stmt& stmt) -> Stmt {
      if (!stmt.as<Store>()) return stmt;
      Store store = stmt.to<Store>();
      store.buffer = twinOf(store.buffer, store.indices);
      return store;
    });
    return withInferredRegions(redirected.to<Block>());
  }

  const Edit& edit_;
  BlockNest nest_;
  std::vector<For> paddedLoops_;
  /// The extent of each iterator, the iterators that grow, and what they grow to.
  VarMap<Expr> extents_;
  std::vector<Var> padded_;
  VarMap<Expr> paddedExtents_;
  std::vector<Operand> operands_;
};

}  // namespace

void PadEinsum::apply(Edit& edit) const {
  BlockNest nest = wholeNest(edit, edit.pathTo(block));
  if (padding.size() != nest.block.iters.size() ||
      llvm::any_of(padding, [](int64_t multiple) { return multiple < 1; })) {
    throw error("pad-einsum-padding",
                "the padding of block `{}` must be {} positive numbers, one for each iterator",
                nest.block.name, nest.block.iters.size())
        .at(edit.function.locate(nest.block.span))
        .help("give 1 for an iterator that keeps its extent");
  }
  requirePerfect(edit, nest, "pad the block before computing other blocks in its loops");
  Padder padder(edit, nest);
  padder.roundExtents(padding);
  if (!padder.padsAnything()) return;
  requireNoAliases(edit, nest);
  padder.findOperands();
  std::vector<Buffer> twins;
  Stmt padded = padder.paddedNest(twins);
  replaceAndAllocate(edit, nest.topPath(), padded, twins);
}

}  // namespace tirc
