#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/inline.h"
#include "tirc/schedule/primitives/inlining.h"

namespace tirc {
namespace {

/// The fold of a consumer into its producer, checked piece by piece.
class Fold {
 public:
  Fold(const Edit& edit, const BlockRef& block)
      : edit_(edit), function_(edit.function), consumer_(edit.pathTo(block)), scope_(scopeOf(consumer_)) {
    requireNoInit(edit, consumer_.back(), "use `reverse_compute_at` to run it beside its producer");
    assignment_ = assignmentOf(edit, consumer_.back());
    code_ = assignment_.condition ? Stmt(If{assignment_.condition, assignment_.store}) : assignment_.store;
    findProducer();
  }

  const Buffer& buffer() const { return buffer_; }
  const Path& producerPath() const { return producer_; }

  Block folded() const {
    Domain elements = elementsOf(buffer_->shape, "element");
    std::vector<Expr> indices = loadedIndices();
    Stmt bare = replaceLoads(code_, buffer_, [&](const auto&) { return load(buffer_, indicesOf(elements)); });
    bare = substitute(bare, recoverIterators(edit_, consumer_, assignment_, indices, elements, bare));
    size_t depth = requireCovered();
    requireMovable(edit_, consumer_, scope_.size(), bare, [&](size_t position) {
      return position + 1 < producer_.size() && producer_[position].same(consumer_[position]) &&
             loopDepth({producer_.begin(), producer_.begin() + position + 2}) <= depth;
    });
    auto [predicate, innerGuard] = guards(elements, depth);
    Block result = producer_.back().to<Block>();
    result.predicate = both(result.predicate, predicate);
    // The probe keeps the consumer, and has its code once more in the new place, to find what lies between.
    Block probe = result;
    Block marker;
    result.body = rewrite(result.body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      if (!store) return stmt;
      VarMap<Expr> values = valuesAt(elements, store->indices);
      marker.body = guardedBy(substitute(innerGuard, values), substitute(bare, values));
      return replaceLoads(marker.body, buffer_, [&](const auto&) { return store->value; });
    });
    probe.body = rewrite(
        probe.body, [&](const Stmt& stmt) { return stmt.as<Store>() ? sequence({stmt, marker}) : stmt; });
    requireNothingBetween(Function{.params = function_.params, .body = replaceAt(producer_, probe)},
                          marker.id, depth);
    return withInferredRegions(result);
  }

 private:
  const std::string& name() const { return consumer_.back().to<Block>().name; }

  /// The producer is the last block of the scope before the consumer that writes something it reads.
  void findProducer() {
    std::vector<Buffer> operands = bufferUses(code_).reads;
    auto mayMatter = [&](const Stmt& stmt) {
      return stmt.mayHold(consumer_.back().id()) || mayMentionAny(stmt, operands);
    };
    for (const Stmt& block : childBlocks(scope_.back(), mayMatter)) {
      if (block.same(consumer_.back())) break;
      for (const Buffer& written : bufferUses(block).writes) {
        if (!llvm::is_contained(operands, written)) continue;
        buffer_ = written;
        producer_ = findPath(function_.body, block.id());
      }
    }
    if (!buffer_) {
      throw error("no-producer", "no earlier block of its scope writes what block `{}` reads", name())
          .at(edit_.locate(consumer_.back()));
    }
    const Stmt& producer = producer_.back();
    requireNoInit(edit_, producer, "use `reverse_compute_at`, or `fuse_reduction_epilogue`");
    requireScratch(edit_, producer_, buffer_, "its stores must stay; use `reverse_compute_at` instead");
    requirePure(edit_, producer);
    bool hasStore = false;
    walk(producer.to<Block>().body, [&](const Stmt& stmt) {
      bool isFirstStore = stmt.as<Store>() && !std::exchange(hasStore, true);
      if (!isFirstStore && !stmt.as<For>() && !stmt.as<If>() && !stmt.as<Let>())
        throw notOneStore(edit_, producer, stmt);
    });
    requirePlainAccesses(edit_, function_.body, buffer_, "use `reverse_compute_at` instead");
    Accesses accesses = collectAccesses(function_, std::vector{buffer_});
    requireOneWrite(function_, accesses);
    for (const Access& read : onlyReads(accesses)) {
      if (read.isUnder(consumer_.back().id())) continue;
      throw error("second-consumer", "`{}` would be gone, but block `{}` is not its only reader",
                  buffer_->name, name())
          .at(function_.locate(read.span), "it is read here too")
          .help("use `compute_inline` on the producer, or `reverse_compute_at`");
    }
  }

  std::vector<Expr> loadedIndices() const {
    const Load* first = nullptr;
    walkExprs(code_, [&](const Expr& node) {
      const auto* read = node.as<Load>();
      if (!read || read->buffer != buffer_) return;
      if (!first) first = read;
      Facts facts(function_);
      if (equal(facts.simplify(first->indices()), facts.simplify(read->indices()))) return;
      throw error("several-indices", "block `{}` reads `{}` both at [{}] and at [{}]", name(), buffer_->name,
                  toText(first->indices()), toText(read->indices()))
          .at(function_.locate(read->span))
          .help("use `compute_inline` on the producer");
    });
    return first->indices();
  }

  /// The element of the buffer that each instance of the consumer's store takes, even where the load itself
  /// is conditional. `accesses` holds all of the consumer's.
  Access demand(const Accesses& accesses) const {
    auto isOwn = [&](const Access& access) { return access.isUnder(consumer_.back().id()); };
    Access read = *llvm::find_if(llvm::reverse(accesses), [&](const Access& access) {
      return isOwn(access) && access.buffer == buffer_;
    });
    read.nest =
        llvm::find_if(accesses, [&](const Access& access) { return isOwn(access) && access.isWrite; })->nest;
    return read;
  }

  const Access& supply(const Accesses& accesses) const {
    return *llvm::find_if(accesses,
                          [&](const Access& access) { return access.isWrite && access.buffer == buffer_; });
  }

  /// Returns the depth of the loops in each iteration of which the producer makes what the consumer takes.
  size_t requireCovered() const {
    const Block& block = consumer_.back().to<Block>();
    if (!contextInside(function_, consumer_).nest.alwaysRuns || readsMemory(block.predicate)) {
      throw error("irregular-nest", "whether block `{}` runs depends on the contents of a buffer", name())
          .at(edit_.locate(consumer_.back()))
          .help("write the condition as an `if` inside the block");
    }
    Accesses accesses = collectAccesses(function_, ownersOf(consumer_, code_));
    Access read = demand(accesses);
    if (read.isOpaque) {
      throw error("index-not-invertible", "the contents of a buffer decide where block `{}` reads `{}`",
                  name(), buffer_->name)
          .at(function_.locate(read.span))
          .help("use `compute_inline` on the producer");
    }
    const Access& write = supply(accesses);
    size_t outermost = loopDepth(scope_);
    std::optional<size_t> depth = depthOfFilling(function_, write, read, outermost);
    std::optional<Conflict> conflict = depth ? findEarlierOverlap(function_, read, write, *depth)
                                             : findUncoveredRead(function_, read, {write}, outermost);
    if (!conflict) return *depth;
    throw conflict
        ->explain(error("inline-uncovered",
                        "block `{}` does not produce one element of `{}` for each that `{}` stores",
                        producer_.back().to<Block>().name, buffer_->name, name()),
                  function_)
        .help("use `compute_inline` on the producer");
  }

  /// The buffers of the consumer's store and of its load, by the names that they have in the scope's body.
  std::vector<Buffer> localBuffers() const {
    Path inScope(consumer_.begin() + scope_.size(), consumer_.end());
    return {buffer_, declarationOf(inScope, assignment_.store.buffer).owner};
  }

  /// Limits the producer to the elements that the consumer takes: a predicate for the block or, where the
  /// store has loops of its own inside the block, a condition over `elements`. Either may be null.
  std::pair<Expr, Expr> guards(const Domain& elements, size_t depth) const {
    Path body(producer_.begin(), producer_.begin() + scope_.size() + 1);
    const Block& scope = scope_.back().to<Block>();
    Accesses local = collectAccesses(
        Function{.params = function_.params, .body = sequence({scope.init, scope.body})}, localBuffers());
    Access read = demand(local);
    const Access& write = supply(local);
    Facts facts = write.nest.facts(factsAt(function_, body));
    Mapping taken{read.nest.domain(depth - loopDepth(scope_)), allOf(read.nest.guards), read.indices};
    std::optional<Expr> condition = imageCondition(facts, taken, write.indices);
    if (condition && write.nest.loops.size() == loopsAbove(producer_).size())
      return {unprovedPart(facts, *condition), {}};
    if (condition && condition->is(1)) return {};
    if (condition)
      condition = imageCondition(within(factsAt(function_, producer_), elements), taken, indicesOf(elements));
    if (condition) return {{}, *condition};
    throw error("index-not-invertible", "cannot tell which elements of `{}` block `{}` reads", buffer_->name,
                name())
        .at(function_.locate(read.span))
        .help("inline the block before changing its loops");
  }

  void requireNothingBetween(const Function& probe, NodeId marker, size_t depth) const {
    Accesses early;
    Accesses late;
    Accesses others;
    for (Access& access : collectAccesses(probe, ownersOf(consumer_, code_))) {
      if (access.buffer == buffer_) continue;
      Accesses& group = access.isUnder(marker)                  ? early
                        : access.isUnder(consumer_.back().id()) ? late
                                                                : others;
      group.push_back(std::move(access));
    }
    std::optional<Conflict> conflict;
    for (const Access& moved : early) {
      for (const Access& old : late) {
        if (conflict || old.buffer != moved.buffer || old.isWrite != moved.isWrite) continue;
        conflict = findAccessBetween(probe, moved, old, others, depth);
      }
    }
    if (!conflict) conflict = findSelfDependence(probe, early, depth, false);
    if (!conflict) conflict = findSelfDependence(probe, late, depth, true);
    if (!conflict) return;
    throw conflict
        ->explain(error("inline-overwritten", "moving block `{}` into `{}` would reorder the uses of `{}`",
                        name(), producer_.back().to<Block>().name, conflict->buffer->name),
                  function_)
        .help("use `compute_inline` on the producer");
  }

  /// The consumer's instances change their order and their number, so none may see another's store, and two
  /// that store to one element must be the same computation.
  std::optional<Conflict> findSelfDependence(const Function& probe, const Accesses& own, size_t depth,
                                             bool compareStores) const {
    if (own.empty() || !own.back().isWrite) return std::nullopt;
    const Access& store = own.back();
    for (const Access& read : llvm::drop_end(own)) {
      if (auto conflict = findEarlierOverlap(probe, store, read, depth)) return conflict;
    }
    if (!compareStores) return std::nullopt;
    std::optional<Conflict> conflict;
    for (const Access& access : own) {
      Access twin = access;
      twin.order = store.order;
      if (!conflict) conflict = findEarlierOverlap(probe, twin, store, depth);
    }
    auto readsResult = [&](const Access& read) { return read.buffer == store.buffer; };
    if (!conflict || llvm::any_of(llvm::drop_end(own), readsResult)) return conflict;
    std::optional<Domain> iterators = iteratorDomain(wholeNest(edit_, consumer_));
    if (!iterators) return conflict;
    std::erase_if(*iterators, [&](const VarRange& axis) { return !uses(code_, axis.var); });
    Mapping stored{*iterators, {}, assignment_.store.indices};
    return isInjective(factsAt(function_, consumer_), stored) ? std::nullopt : conflict;
  }

  const Edit& edit_;
  const Function& function_;
  Path consumer_;
  Path scope_;
  Assignment assignment_;
  Stmt code_;
  Buffer buffer_;
  Path producer_;
};

}  // namespace

void ReverseComputeInline::apply(Edit& edit) const {
  Fold fold(edit, block);
  edit.replace(fold.producerPath(), fold.folded());
  removeWithBuffer(edit, block, fold.buffer());
}

}  // namespace tirc
