#include "tirc/ir/analysis/recompute.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>

#include "tirc/ir/analysis/pair.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

/// A block with its iterators' values in terms of the loops.
struct Instances {
  Stmt stmt;
  Context context;
  std::vector<Expr> spatial;
  std::vector<Expr> reduced;

  Instances(const Function& function, NodeId id) {
    Path path = findPath(function.body, id);
    stmt = path.back();
    context = contextInside(function, path);
    for (const BlockIter& iter : block().iters) {
      (isReducedOver(block(), iter) ? reduced : spatial).push_back(context.resolve(iter.var));
    }
  }

  const Block& block() const { return stmt.to<Block>(); }
  const std::vector<EnclosingLoop>& loops() const { return context.nest.loops; }

  /// The loops from `depth` inward that count terms.
  std::vector<Var> reductionLoops(size_t depth) const {
    std::vector<Var> vars;
    std::vector<Expr> values = context.facts.simplify(reduced);
    for (size_t i = depth; i < loops().size(); ++i) {
      const Var& var = loops()[i].var;
      if (std::any_of(values.begin(), values.end(), [&](const Expr& value) { return uses(value, var); }))
        vars.push_back(var);
    }
    return vars;
  }

  /// The depth of the outermost of them: each run of that loop finishes the elements that it starts.
  size_t reductionDepth(size_t depth) const {
    std::vector<Var> vars = reductionLoops(depth);
    while (depth < loops().size() && (vars.empty() || loops()[depth].var != vars.front())) ++depth;
    return depth;
  }

  Injectivity areDistinctFrom(const Function& function, size_t depth) const {
    Nest outer{{loops().begin(), loops().begin() + depth}};
    Mapping mapping{context.nest.domain(depth), allOf(context.nest.guards), spatial};
    mapping.results.insert(mapping.results.end(), reduced.begin(), reduced.end());
    return isInjective(outer.facts(Facts(function)), mapping);
  }

  /// Every run of the reduction loops takes the same terms, whatever the other loops are.
  bool isSeparable(size_t depth) const {
    std::vector<Var> terms = reductionLoops(depth);
    std::vector<Var> others;
    for (size_t i = depth; i < loops().size(); ++i) {
      const EnclosingLoop& loop = loops()[i];
      if (!usesAny(loop.var, terms) && !loop.range.extent.is(1)) others.push_back(loop.var);
    }
    auto mixes = [&](const Expr& expr) { return usesAny(expr, terms) && usesAny(expr, others); };
    auto hasTerms = [&](const Expr& expr) { return usesAny(context.facts.simplify(expr), terms); };
    auto rangeMixes = [&](const EnclosingLoop& loop) {
      return mixes(loop.var + loop.range.min + loop.range.extent);
    };
    return std::none_of(spatial.begin(), spatial.end(), hasTerms) &&
           std::none_of(context.nest.guards.begin(), context.nest.guards.end(), mixes) &&
           std::none_of(loops().begin(), loops().end(), rangeMixes);
  }
};

std::vector<Buffer> allocationsIn(const Stmt& root) {
  std::vector<Buffer> buffers;
  walk(root, [&](const Stmt& stmt) {
    if (const auto* block = stmt.as<Block>())
      buffers.insert(buffers.end(), block->allocations.begin(), block->allocations.end());
    if (const auto* scratch = stmt.as<Allocate>())
      buffers.insert(buffers.end(), scratch->buffers.begin(), scratch->buffers.end());
  });
  return buffers;
}

std::optional<NodeId> commonWriter(const Accesses& all, const Buffer& buffer) {
  std::optional<std::vector<NodeId>> common;
  for (const Access& access : all) {
    if (!access.isWrite || access.buffer != buffer) continue;
    if (!common) common = access.blocks;
    common->erase(
        std::mismatch(common->begin(), common->end(), access.blocks.begin(), access.blocks.end()).first,
        common->end());
  }
  return common && !common->empty() ? std::optional(common->back()) : std::nullopt;
}

class Purity {
 public:
  Purity(const Function& function, size_t depth) : function_(function), depth_(depth) {}

  std::optional<Conflict> findImpurity(NodeId block, const Accesses& accesses) {
    // A block that is reached again from its own inputs is part of a cycle.
    auto [known, isNew] = verdicts_.emplace(block, Conflict{.description = "the blocks feed one another"});
    if (isNew) known->second = examine(block, accesses);
    return known->second;
  }

  std::optional<Conflict> findUnsettled(const Access& read, const Accesses& accesses) {
    std::optional<Conflict> later = findLaterWrite(read, accesses);
    std::optional<NodeId> writer = later ? commonWriter(accesses, read.buffer) : std::nullopt;
    if (!writer || read.isUnder(*writer)) return later;
    // The later write is harmless if the read already sees a finished value, and that value never changes.
    const Access& write = *std::find_if(accesses.begin(), accesses.end(),
                                        [&](auto& a) { return a.isWrite && a.buffer == read.buffer; });
    size_t shared = sharedDepth(read, write);
    Instances producer(function_, *writer);
    bool isFinished = producer.reduced.empty() ||
                      (producer.reductionDepth(depth_) >= shared && producer.isSeparable(depth_));
    if (!isFinished ||
        findUncoveredRead(function_, read, accesses, producer.reduced.empty() ? depth_ : shared) ||
        findImpurity(*writer, everyAccess())) {
      return later;
    }
    return std::nullopt;
  }

 private:
  /// A producer that must be examined in its turn may use buffers that the caller has not collected.
  const Accesses& everyAccess() {
    if (!everyAccess_) everyAccess_ = collectAccesses(function_);
    return *everyAccess_;
  }

  std::optional<Conflict> findLaterWrite(const Access& read, const Accesses& accesses) const {
    for (const Access& write : accesses) {
      if (!write.isWrite || write.buffer != read.buffer) continue;
      std::vector<size_t> loops;
      for (size_t loop = std::max(depth_, read.allocationDepth); loop < sharedDepth(read, write); ++loop) {
        if (!read.nest.loops[loop].range.extent.is(1)) loops.push_back(loop);
      }
      if (loops.empty() && write.order < read.order) continue;
      InstancePair pair(function_, read, write, depth_);
      Expr later = write.order > read.order ? logicalNot(pair.ordered(loops, Direction::Later))
                                            : pair.ordered(loops, Direction::Earlier);
      if (std::optional<Conflict> conflict = pair.find(later)) {
        if (conflict->certain) conflict->description += " afterwards";
        return conflict;
      }
    }
    return std::nullopt;
  }

  std::optional<Conflict> examine(NodeId id, const Accesses& accesses) {
    Instances instances(function_, id);
    std::vector<Buffer> outputs;
    for (const Access& access : accesses) {
      if (access.isWrite && access.isUnder(id)) outputs.push_back(access.buffer);
    }
    std::vector<Buffer> locals = allocationsIn(instances.stmt);
    std::vector<const Access*> own;
    for (const Access& access : accesses) {
      if (llvm::is_contained(locals, access.buffer)) continue;
      bool isOutput = llvm::is_contained(outputs, access.buffer);
      if (isOutput && access.isUnder(id)) {
        own.push_back(&access);
      } else if (isOutput && access.isWrite) {
        return conflictAt(access, fmt::format("`{}` is also written outside block `{}`", access.buffer->name,
                                              instances.block().name));
      } else if (access.isUnder(id) && !access.isWrite) {
        if (std::optional<Conflict> conflict = findUnsettled(access, accesses)) return conflict;
      }
    }
    if (own.empty()) return std::nullopt;
    if (!dependsOnIteratorsAlone(instances)) {
      return conflictAt(
          *own.front(),
          fmt::format("block `{}` depends on its loops, or on memory, other than through its iterators",
                      instances.block().name));
    }
    if (std::optional<Conflict> conflict = findSharedElement(instances, own)) return conflict;
    return findBrokenReduction(instances, own, accesses);
  }

  bool dependsOnIteratorsAlone(const Instances& instances) const {
    const Block& block = instances.block();
    std::vector<Var> loops = variablesOf(instances.context.nest.domain(depth_));
    bool alone = std::none_of(block.iters.begin(), block.iters.end(), [&](const BlockIter& iter) {
      return readsMemory(instances.context.resolve(iter.var));
    });
    auto check = [&](const Expr& node) {
      auto isThis = [&](const BlockIter& iter) { return node.same(iter.var); };
      if (!node.as<VarNode>() || std::any_of(block.iters.begin(), block.iters.end(), isThis)) return;
      Expr value = instances.context.resolve(node);
      alone = alone && !usesAny(value, loops) && !readsMemory(value);
    };
    walkExprs(block.init, check);
    walkExprs(block.body, check);
    for (const MatchBuffer& matched : block.matches) {
      for (const Range& range : matched.source.ranges) walk(range.min, check);
    }
    return alone && instances.context.nest.alwaysRuns;
  }

  /// Instances that touch one element of an output have the same spatial iterators.
  std::optional<Conflict> findSharedElement(const Instances& instances,
                                            const std::vector<const Access*>& own) const {
    for (const Access* write : own) {
      for (const Access* other : own) {
        if (!write->isWrite || other->buffer != write->buffer ||
            (other->isWrite && other->order < write->order))
          continue;
        InstancePair pair(function_, *write, *other, depth_);
        std::vector<Expr> differences;
        for (const Expr& value : instances.spatial) {
          bool isAnIndex = false;
          for (size_t axis = 0; axis < write->indices.size(); ++axis) {
            isAnIndex =
                isAnIndex || (equal(write->indices[axis], value) && equal(other->indices[axis], value));
          }
          if (!isAnIndex) differences.push_back(ne(value, pair.second(value)));
        }
        if (std::optional<Conflict> conflict = pair.find(anyOf(differences))) return conflict;
      }
    }
    return std::nullopt;
  }

  /// What the block reads of its outputs, it wrote itself since the element's computation began.
  std::optional<Conflict> findBrokenReduction(const Instances& instances,
                                              const std::vector<const Access*>& own,
                                              const Accesses& accesses) const {
    size_t start = instances.loops().size();
    if (!instances.reduced.empty()) {
      const Access& last = *own.back();
      if (!isOrderFree(instances, own)) {
        return conflictAt(last, fmt::format("the result of block `{}` depends on the order of its terms",
                                            instances.block().name));
      }
      start = instances.isSeparable(depth_) ? instances.reductionDepth(depth_) : depth_;
      if (Injectivity distinct = instances.areDistinctFrom(function_, start); !distinct) {
        return conflictAt(last,
                          distinct.collision.empty() ? "tirc cannot prove that each term is taken once"
                                                     : "a term would be taken twice: " + distinct.collision,
                          distinct.answer.refuted());
      }
    }
    for (const Access* read : own) {
      if (read->isWrite) continue;
      if (std::optional<Conflict> conflict = findUncoveredRead(function_, *read, accesses, start))
        return conflict;
    }
    return std::nullopt;
  }

  /// The terms commute, or come in the order of the iterators wherever the block stands.
  static bool isOrderFree(const Instances& instances, const std::vector<const Access*>& own) {
    if (std::all_of(own.begin(), own.end(),
                    [](const Access* access) { return access->inInit || access->update != 0; }))
      return true;
    std::vector<Var> loops = instances.reductionLoops(0);
    std::vector<Var> inOrder;
    for (const Expr& value : instances.reduced) {
      Sum sum = asSum(instances.context.facts, value);
      for (const SumTerm& term : sum.terms) {
        Expr factor = term.factor.op() == Op::Cast ? term.factor[0] : term.factor;
        if (!factor.as<VarNode>() || term.coefficient < 0) return false;
        inOrder.push_back(Var::from(factor));
      }
    }
    return inOrder == loops;
  }

  const Function& function_;

  size_t depth_;
  std::map<NodeId, std::optional<Conflict>> verdicts_;
  std::optional<Accesses> everyAccess_;
};

}  // namespace

std::optional<Conflict> findImpurity(const Function& function, const Accesses& all, NodeId block,
                                     size_t depth) {
  return Purity(function, depth).findImpurity(block, all);
}

bool recomputesSameValues(const Function& function, const Accesses& all, const Buffer& buffer, size_t depth) {
  std::optional<NodeId> writer = commonWriter(all, buffer);
  return writer && !findImpurity(function, all, *writer, depth);
}

std::optional<Conflict> findUnsettledRead(const Function& function, const Access& read, const Accesses& all,
                                          size_t depth) {
  return Purity(function, depth).findUnsettled(read, all);
}

}  // namespace tirc
