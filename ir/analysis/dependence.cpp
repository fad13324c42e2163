#include "tirc/ir/analysis/dependence.h"

#include <algorithm>

#include "tirc/ir/analysis/pair.h"
#include "tirc/ir/arith/recover.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

using AccessList = std::vector<const Access*>;

bool haveSameLoops(const Access& a, const Access& b) {
  return a.nest.loops.size() == b.nest.loops.size() && sharedDepth(a, b) == a.nest.loops.size();
}

/// Whether every conflict of `a` is also one of `b`.
bool isSubsumed(const Access& a, const Access& b) {
  return (b.isWrite || !a.isWrite) && a.update == b.update && haveSameLoops(a, b) &&
         equal(a.indices, b.indices) && equal(a.nest.guards, b.nest.guards);
}

/// The accesses to each buffer that is written and shared by the iterations of the loop at `depth`.
std::vector<AccessList> byWrittenBuffer(const Accesses& accesses, NodeId loop, size_t depth) {
  std::vector<AccessList> groups;
  BufferMap<size_t> positions;
  for (bool writes : {true, false}) {
    for (const Access& access : accesses) {
      if (access.isWrite != writes || access.allocationDepth > depth || !access.nest.depthOf(loop)) continue;
      if (writes && positions.emplace(access.buffer, groups.size()).second) groups.emplace_back();
      auto position = positions.find(access.buffer);
      if (position == positions.end()) continue;
      AccessList& group = groups[position->second];
      if (std::none_of(group.begin(), group.end(),
                       [&](const Access* kept) { return isSubsumed(access, *kept); })) {
        group.push_back(&access);
      }
    }
  }
  return groups;
}

Facts withLoops(Facts facts, const Access& access, size_t begin, size_t end) {
  for (size_t loop = begin; loop < end; ++loop)
    facts = facts.with(access.nest.loops[loop].var, access.nest.loops[loop].range);
  return facts;
}

/// Those of `loops` in which two instances that touch one element may differ. For accesses with the same
/// indices, the loops that can be read off the element are ruled out with no solver.
std::vector<size_t> freeLoops(const Function& function, const Access& a, const Access& b, size_t depth,
                              std::vector<size_t> loops) {
  std::erase_if(loops, [&](size_t loop) {
    return a.nest.loops[loop].range.extent.is(1) && a.nest.loops[loop].range.min.constant();
  });
  if (loops.empty() || !haveSameLoops(a, b) || !equal(a.indices, b.indices)) return loops;
  std::vector<Expr> point =
      recoverPoint(withLoops(Facts(function), a, 0, depth), {a.nest.domain(depth), {}, a.indices});
  std::erase_if(loops, [&](size_t loop) { return point[loop - depth].same(a.nest.loops[loop].var); });
  return loops;
}

/// `freeLoops` for any two accesses of a group. Where they differ, it guesses from the first how the element
/// gives each loop's variable, and rules out the loops for which that holds in all of them.
std::vector<size_t> freeLoops(const Function& function, const AccessList& group, size_t depth,
                              std::vector<size_t> loops) {
  const Access& first = *group.front();
  auto isLikeFirst = [&](const Access* a) {
    return haveSameLoops(first, *a) && equal(first.indices, a->indices);
  };
  if (std::all_of(group.begin(), group.end(), isLikeFirst))
    return freeLoops(function, first, first, depth, std::move(loops));

  std::vector<Var> element;
  for (const Expr& index : first.indices) element.emplace_back("element", index.type());
  Facts outer = withLoops(Facts(function), first, 0, depth);
  std::vector<Expr> point =
      guessPoint(within(outer, domainOf(element, first.buffer->shape)),
                 {first.nest.domain(depth), {}, first.indices}, {element.begin(), element.end()});
  std::vector<size_t> decided = loops;
  for (const Access* access : group) {
    if (decided.empty() || (access != &first && isLikeFirst(access))) continue;
    Facts facts = withLoops(outer, *access, depth, access->nest.loops.size());
    VarMap<Expr> indices;
    for (size_t axis = 0; axis < element.size(); ++axis) indices[element[axis]] = access->indices[axis];
    std::erase_if(decided, [&](size_t loop) {
      const Expr& value = point[loop - depth];
      return readsMemory(value) ||
             !equal(facts.simplify(substitute(value, indices)), facts.simplify(first.nest.loops[loop].var));
    });
  }
  std::erase_if(loops, [&](size_t loop) { return std::count(decided.begin(), decided.end(), loop) > 0; });
  return loops;
}

/// What may not happen among the accesses beneath a nest.
struct Question {
  /// The positions of the nest's loops, in the order that is asked about.
  std::vector<size_t> loops;
  /// A buffer that is private to this loop is left out.
  NodeId privateLoop;
  bool allowUpdates;
  /// Whether instances that differ only in these of `loops` are in no danger.
  Callback<bool(const std::vector<size_t>&)> isHarmless;
  /// Takes two accesses of which one writes, and the loops in which their instances may differ.
  Callback<std::optional<Conflict>(const Access&, const Access&, const std::vector<size_t>&)> test;
};

/// The solver is the slowest way to clear a buffer, so it comes last.
std::optional<Conflict> findInPairs(const Function& function, const Path& path, size_t depth,
                                    const Question& question) {
  Accesses accesses = collectAccesses(function, path);
  for (const AccessList& group : byWrittenBuffer(accesses, path.back().id(), depth)) {
    std::vector<std::pair<const Access*, const Access*>> pairs;
    for (size_t i = 0; i < group.size() && group[i]->isWrite; ++i) {
      for (size_t j = i; j < group.size(); ++j) {
        bool commute = question.allowUpdates && group[i]->update != 0 && group[i]->update == group[j]->update;
        if (!commute) pairs.emplace_back(group[i], group[j]);
      }
    }
    if (pairs.empty()) continue;
    std::vector<size_t> loops = freeLoops(function, group, depth, question.loops);
    if (question.isHarmless(loops)) continue;
    const Buffer& buffer = group.front()->buffer;
    if (!parameterIndex(function, buffer) &&
        isPrivateTo(function, buffer, collectAccesses(function, std::vector{buffer}), question.privateLoop)) {
      continue;
    }
    for (auto [a, b] : pairs) {
      std::vector<size_t> differing = freeLoops(function, *a, *b, depth, loops);
      if (question.isHarmless(differing)) continue;
      if (std::optional<Conflict> conflict = question.test(*a, *b, differing)) return conflict;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Conflict> findEarlierOverlap(const Function& function, const Access& first,
                                           const Access& second, size_t depth) {
  if (first.buffer != second.buffer) return std::nullopt;
  std::vector<size_t> levels;
  for (size_t level = std::max(depth, first.allocationDepth); level < sharedDepth(first, second); ++level)
    levels.push_back(level);
  levels = freeLoops(function, first, second, depth, std::move(levels));
  if (!levels.empty() && !second.nest.guards.empty()) {
    // Nothing comes before the first iteration, which is where an init runs.
    Facts facts = second.nest.facts(Facts(function));
    std::erase_if(levels, [&](size_t level) {
      const EnclosingLoop& loop = second.nest.loops[level];
      return loop.range.min.constant() >= facts.bounds(loop.var).high;
    });
  }
  for (size_t level : levels) {
    std::vector<Direction> directions(level, Direction::Same);
    directions.push_back(Direction::Earlier);
    if (auto conflict = findOverlap(function, first, second, directions)) return conflict;
  }
  if (first.order >= second.order) return std::nullopt;
  return findOverlap(function, first, second,
                     std::vector(std::max(depth, sharedDepth(first, second)), Direction::Same));
}

std::optional<Conflict> findKindViolation(const Function& function, const Path& path) {
  const For& loop = path.back().to<For>();
  if (!loop.isConcurrent()) return std::nullopt;
  bool isVector = loop.loopKind == LoopKind::Vectorized;
  size_t depth = loopDepth(path);
  auto isHarmless = [](const std::vector<size_t>& differing) { return differing.empty(); };
  auto test = [&](const Access& a, const Access& b, const std::vector<size_t>&) -> std::optional<Conflict> {
    InstancePair pair(function, a, b, depth);
    Expr meets = pair.related(depth, Direction::Earlier);
    // A reduction's init may meet its update as long as the init's lane is not the later one.
    if (isVector && a.block.same(b.block) && a.inInit && b.update != 0) {
      // Lanes step through the inner loops together, so the init must be no later in those either.
      std::vector<size_t> inner;
      for (size_t loop = depth + 1; loop < sharedDepth(a, b); ++loop) inner.push_back(loop);
      meets = both(meets, pair.ordered(inner, Direction::Later));
    }
    if (std::optional<Conflict> conflict = pair.find(meets)) return conflict;
    return &a == &b ? std::nullopt : pair.find(pair.related(depth, Direction::Later));
  };
  return findInPairs(function, path, depth, {{depth}, path.back().id(), isVector, isHarmless, test});
}

std::optional<Conflict> findReversedDependence(const Function& function, const Path& path,
                                               const std::vector<NodeId>& order) {
  size_t depth = loopDepth(path);
  std::vector<NodeId> oldOrder;
  for (Stmt stmt = path.back(); oldOrder.size() < order.size(); stmt = stmt.to<For>().body)
    oldOrder.push_back(stmt.id());
  std::vector<size_t> newOrder;
  for (NodeId loop : order)
    newOrder.push_back(depth + (std::find(oldOrder.begin(), oldOrder.end(), loop) - oldOrder.begin()));

  auto isHarmless = [](const std::vector<size_t>& after) {
    return std::is_sorted(after.begin(), after.end());
  };
  auto test = [&](const Access& a, const Access& b,
                  const std::vector<size_t>& after) -> std::optional<Conflict> {
    std::vector<size_t> before = after;
    std::sort(before.begin(), before.end());
    auto reversal = [&](const Access& first, const Access& second) {
      InstancePair pair(function, first, second, depth);
      return pair.find(both(pair.ordered(before, Direction::Earlier), pair.ordered(after, Direction::Later)));
    };
    std::optional<Conflict> conflict = reversal(a, b);
    return conflict || &a == &b ? conflict : reversal(b, a);
  };
  return findInPairs(function, path, depth, {newOrder, oldOrder.back(), true, isHarmless, test});
}

}  // namespace tirc
