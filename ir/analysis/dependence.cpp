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

/// Those of `loops` in which two instances that touch one element may differ. For accesses with the same
/// indices, the loops that can be read off the element are ruled out with no solver.
std::vector<size_t> freeLoops(const Function& function, const Access& a, const Access& b, size_t depth,
                              std::vector<size_t> loops) {
  std::erase_if(loops, [&](size_t loop) {
    return a.nest.loops[loop].range.extent.is(1) && a.nest.loops[loop].range.min.constant();
  });
  if (loops.empty() || !haveSameLoops(a, b) || !equal(a.indices, b.indices)) return loops;
  Facts outer(function);
  for (size_t loop = 0; loop < depth; ++loop)
    outer = outer.with(a.nest.loops[loop].var, a.nest.loops[loop].range);
  std::vector<Expr> point = recoverPoint(outer, {a.nest.domain(depth), {}, a.indices});
  std::erase_if(loops, [&](size_t loop) { return point[loop - depth].same(a.nest.loops[loop].var); });
  return loops;
}

using PairTest = Callback<std::optional<Conflict>(const Access&, const Access&)>;

/// Tests each pair of which one writes, in buffers that are not private to `privateLoop`.
std::optional<Conflict> findInPairs(const Function& function, const Path& path, size_t depth,
                                    NodeId privateLoop, bool allowUpdates, PairTest test) {
  Accesses accesses = collectAccesses(function, path);
  for (const AccessList& group : byWrittenBuffer(accesses, path.back().id(), depth)) {
    std::optional<Conflict> conflict;
    for (size_t i = 0; i < group.size() && group[i]->isWrite && !conflict; ++i) {
      for (size_t j = i; j < group.size() && !conflict; ++j) {
        bool commute = allowUpdates && group[i]->update != 0 && group[i]->update == group[j]->update;
        if (!commute) conflict = test(*group[i], *group[j]);
      }
    }
    if (!conflict) continue;
    const Buffer& buffer = conflict->buffer;
    if (parameterIndex(function, buffer) ||
        !isPrivateTo(function, buffer, collectAccesses(function, std::vector{buffer}), privateLoop)) {
      return conflict;
    }
  }
  return std::nullopt;
}

size_t depthOf(const Path& path) {
  return std::count_if(path.begin(), path.end() - 1,
                       [](const Stmt& s) { return s.as<For>() || s.as<While>(); });
}

/// With `allowInits`, a reduction's init may meet its update as long as the init's lane is not the later one.
std::optional<Conflict> findCarried(const Function& function, const Path& path, bool allowUpdates,
                                    bool allowInits) {
  size_t depth = depthOf(path);
  auto test = [&](const Access& a, const Access& b) -> std::optional<Conflict> {
    if (freeLoops(function, a, b, depth, {depth}).empty()) return std::nullopt;
    InstancePair pair(function, a, b, depth);
    bool isInitAndUpdate = allowInits && a.block.same(b.block) && a.inInit && b.update != 0;
    if (std::optional<Conflict> conflict = pair.find(pair.related(depth, Direction::Earlier));
        conflict && !isInitAndUpdate) {
      return conflict;
    }
    return &a == &b ? std::nullopt : pair.find(pair.related(depth, Direction::Later));
  };
  return findInPairs(function, path, depth, path.back().id(), allowUpdates, test);
}

}  // namespace

std::optional<Conflict> findCarriedDependence(const Function& function, const Path& path, bool allowUpdates) {
  return findCarried(function, path, allowUpdates, false);
}

std::optional<Conflict> findKindViolation(const Function& function, const Path& path) {
  LoopKind kind = path.back().to<For>().loopKind;
  if (kind != LoopKind::Parallel && kind != LoopKind::Vectorized) return std::nullopt;
  return findCarried(function, path, kind == LoopKind::Vectorized, kind == LoopKind::Vectorized);
}

std::optional<Conflict> findReversedDependence(const Function& function, const Path& path,
                                               const std::vector<NodeId>& order) {
  size_t depth = depthOf(path);
  std::vector<NodeId> oldOrder;
  for (Stmt stmt = path.back(); oldOrder.size() < order.size(); stmt = stmt.to<For>().body)
    oldOrder.push_back(stmt.id());
  std::vector<size_t> newOrder;
  for (NodeId loop : order)
    newOrder.push_back(depth + (std::find(oldOrder.begin(), oldOrder.end(), loop) - oldOrder.begin()));

  auto test = [&](const Access& a, const Access& b) -> std::optional<Conflict> {
    std::vector<size_t> after = freeLoops(function, a, b, depth, newOrder);
    if (std::is_sorted(after.begin(), after.end())) return std::nullopt;
    std::vector<size_t> before = after;
    std::sort(before.begin(), before.end());
    auto reversal = [&](const Access& first, const Access& second) {
      InstancePair pair(function, first, second, depth);
      return pair.find(both(pair.ordered(before, Direction::Earlier), pair.ordered(after, Direction::Later)));
    };
    std::optional<Conflict> conflict = reversal(a, b);
    return conflict || &a == &b ? conflict : reversal(b, a);
  };
  return findInPairs(function, path, depth, oldOrder.back(), true, test);
}

}  // namespace tirc
