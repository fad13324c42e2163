// Vectorizes serial loops that need no dependence test to be safe and no cost model to be worth it. The rest
// are left to LLVM's vectorizer.

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/lanes.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

constexpr int64_t kMinExtent = 4;
/// A reduction across lanes ends in a tree of shuffles, which a short one does not repay.
constexpr int64_t kMinReductionExtent = 16;
/// The iterations that a thread takes at a time from a parallel loop that is also vectorized.
constexpr int64_t kParallelChunk = 64;
constexpr int64_t kChunksPerThread = 4;
/// A number of lanes at which to try out an index that divides the loop's variable.
constexpr int kTrialLanes = 8;

/// A vectorized loop so short that a loop around it makes better use of the lanes.
bool isStubbyVector(const For& loop) {
  return loop.loopKind == LoopKind::Vectorized && loop.extent.constant().value_or(kMinExtent) < kMinExtent;
}

class VectorLoopFinder {
 public:
  VectorLoopFinder(const Function& function, const Machine& machine)
      : machine_(machine), aliased_(aliasedBuffers(function)) {}

  Stmt operator()(const Facts& facts, const Stmt& stmt) const {
    if (stmt.as<For>() && stmt.to<For>().loopKind == LoopKind::Vectorized) return stmt;
    Stmt result = mapChildren(facts, stmt,
                              [&](const Facts& inner, const Stmt& child) { return (*this)(inner, child); });
    const auto* loop = result.as<For>();
    if (!loop || loop->loopKind == LoopKind::Unrolled || !isCandidate(facts.with(*loop), *loop))
      return result;
    For chosen = *loop;
    chosen.body = rewrite(loop->body, [](const Stmt& inner) {
      return inner.as<For>() && isStubbyVector(inner.to<For>())
                 ? withKind(inner.to<For>(), LoopKind::Unrolled)
                 : inner;
    });
    if (loop->loopKind == LoopKind::Parallel)
      return splitLoop(chosen, kParallelChunk, LoopKind::Parallel, LoopKind::Vectorized);
    return withKind(chosen, LoopKind::Vectorized);
  }

 private:
  bool hasPlainStatements(const For& loop) const {
    bool isPlain = !anyStmt(loop.body, [&](const Stmt& stmt) {
      if (const auto* inner = stmt.as<For>()) {
        return (inner->loopKind == LoopKind::Vectorized && !isStubbyVector(*inner)) ||
               inner->loopKind == LoopKind::Parallel || uses(inner->extent, loop.var) ||
               readsMemory(inner->extent);
      }
      return !stmt.as<Store>() && !stmt.as<Seq>() && !stmt.as<If>() && !stmt.as<Let>() &&
             !stmt.as<Allocate>();
    });
    walkExprs(loop.body, [&](const Expr& node) {
      DType type = node.type();
      isPlain = isPlain && !type.isVector() && !type.isHandle() && node.op() < Op::ReduceAdd &&
                (machine_.hasFloatVectors || !type.isFloat());
    });
    return isPlain;
  }

  bool isCandidate(const Facts& facts, const For& loop) const {
    int64_t extent = loop.extent.constant().value_or(facts.bounds(loop.extent).high);
    if (extent < kMinExtent || !loop.min.is(0) || readsMemory(loop.extent) || !hasPlainStatements(loop))
      return false;
    if (loop.loopKind == LoopKind::Parallel && extent < kParallelChunk * kChunksPerThread * machine_.threads)
      return false;
    BufferSet own;
    walk(loop.body, [&](const Stmt& stmt) {
      if (const auto* allocation = stmt.as<Allocate>())
        own.insert(allocation->buffers.begin(), allocation->buffers.end());
    });
    // A private buffer is copied for each lane, which pays only if the copies fit in registers.
    auto isLarge = [&](const Buffer& buffer) {
      Interval elements = Interval::point(1);
      for (const Expr& size : buffer->shape) elements = elements * facts.bounds(size);
      return elements.high > machine_.vectorRegisters;
    };
    if (llvm::any_of(own, isLarge)) return false;

    std::vector<Var> inner = declaredVariables(loop.body);
    for (const Buffer& buffer : writtenBuffers(loop.body)) {
      if (own.contains(buffer) || lanesAreApart(facts, loop, buffer, inner)) continue;
      if (extent < kMinReductionExtent || !isPlainReduction(loop, buffer)) return false;
    }
    return hasCheapAccesses(facts, loop, loop.body);
  }

  /// Whether all accesses to the buffer agree on one index that only this loop moves.
  bool lanesAreApart(const Facts& facts, const For& loop, const Buffer& buffer,
                     const std::vector<Var>& inner) const {
    std::optional<std::vector<Expr>> shared;
    forEachAccess(loop.body, [&](const Element& element, bool /*isWrite*/) {
      if (element.buffer != buffer) return;
      if (!shared) shared = element.indices;
      for (auto [kept, index] : llvm::zip(*shared, element.indices)) {
        if (!equal(kept, index) || usesAny(index, inner) || readsMemory(index)) kept = intImm(0);
      }
    });
    return !aliased_.contains(buffer) && movesWith(facts, {buffer, *shared}, loop.var);
  }

  bool isPlainReduction(const For& loop, const Buffer& buffer) const {
    Descent descent = descend(loop.body, {buffer});
    const auto* store = descent.site().as<Store>();
    if (!store || aliased_.contains(buffer) || containsLoop(loop.body) || loop.loopKind != LoopKind::Serial)
      return false;
    auto varies = [&](const Expr& index) {
      return uses(index, loop.var) || usesAny(index, descent.bindings) || readsMemory(index);
    };
    std::optional<Update> update = matchUpdate(descent.site());
    return update && update->commutes && llvm::none_of(store->indices, varies);
  }

  static bool hasCheapAccesses(const Facts& facts, const For& loop, const Stmt& stmt) {
    bool isCheap = true;
    forEachOwnAccess(stmt, [&](const Element& element, bool isWrite) {
      isCheap = isCheap && isCheapAccess(facts, loop.var, element, isWrite);
    });
    // A value that is bound in the loop may differ in every lane.
    if (const auto* binding = stmt.as<Let>()) {
      forEachAccess(binding->body, [&](const Element& element, bool /*isWrite*/) {
        for (const Expr& index : element.indices) isCheap = isCheap && !uses(index, binding->var);
      });
    }
    forEachChild(facts, stmt, [&](const Facts& inner, const Stmt& child) {
      isCheap = isCheap && hasCheapAccesses(inner, loop, child);
    });
    return isCheap;
  }

  static bool isCheapAccess(const Facts& facts, const Var& var, const Element& element, bool isWrite) {
    if (std::optional<int64_t> stride = constantStride(facts, element, var)) {
      return isWrite ? *stride == 0 || *stride == 1 : *stride >= -1 && *stride <= 2;
    }
    Var group("group", var.type());
    Var lane("lane", var.type());
    Facts trial = facts.with(group, rangeOf(intImm(kTrialLanes))).with(lane, rangeOf(intImm(kTrialLanes)));
    Expr index = substitute(flatIndex(element, kInt64), var, group * kTrialLanes + lane);
    std::optional<LanePattern> pattern = asLanePattern(trial, index, lane, kTrialLanes);
    return !isWrite && pattern && pattern->span() <= kTrialLanes;
  }

  const Machine& machine_;
  BufferSet aliased_;
};

}  // namespace

Stmt findVectorLoops(const Function& function, const PassContext& context) {
  return VectorLoopFinder(function, context.machine)(Facts(function), function.body);
}

}  // namespace tirc::lower
