#include "tirc/schedule/primitives/attachment.h"

#include <algorithm>

#include "tirc/ir/analysis/access.h"
#include "tirc/ir/analysis/recompute.h"
#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/buffer_rewrite.h"

namespace tirc {
namespace {

/// The scope's body as a function of its own, with the scope's iterators for loops, so that what is derived
/// from it may be written inside the scope.
Function scopeAsFunction(const Function& function, const Path& block) {
  const Block& scope = block[*scopeIndex(block)].to<Block>();
  Function local = function;
  local.body = sequence({scope.init, scope.body});
  for (auto iter = scope.iters.rbegin(); iter != scope.iters.rend(); ++iter) {
    local.body =
        For{.var = iter->var, .min = iter->domain.min, .extent = iter->domain.extent, .body = local.body};
  }
  return local;
}

class Attachment {
 public:
  Attachment(const Function& function, const Path& block, const Path& loop, Role role)
      : function_(scopeAsFunction(function, block)),
        block_(block.back().to<Block>()),
        blockPath_(findPath(function_.body, block_.id)),
        loopPath_(findPath(function_.body, loop.back().id())),
        inside_(contextInside(function_, loopPath_)),
        role_(role),
        wanted_(block_.iters.size()) {
    Context old = contextInside(function_, blockPath_);
    leftLoops_ = variablesOf(old.nest.domain(sharedLoopCount(blockPath_, loopPath_)));
    for (const BlockIter& iter : block_.iters) {
      Range range = iter.domain;
      if (Expr value = old.resolve(iter.var);
          isLeftBehind(range) || !old.facts.prove(contains(range, value))) {
        Bounds real = relax(Facts(function_), value, old.nest.domain(), old.nest.guards);
        if (real.low && real.high) range = {real.low, Facts(function_).simplify(real.high - real.low + 1)};
      }
      iterators_.push_back({iter.var, range});
    }
  }

  /// False if no buffer links the block to the loop's body.
  bool solve() {
    Accesses neighbours = collectAccesses(function_, loopPath_);
    BlockRegions regions = inferRegions(block_);
    bool linked = false;
    for (const Region& region : role_ == Role::Producer ? regions.writes : regions.reads) {
      std::vector<Bounds> box;
      bool found = false;
      for (const Access& access : neighbours) {
        if (access.buffer != region.buffer || access.isWrite != (role_ == Role::Consumer)) continue;
        Domain varying = varyingLoops(access);
        hasGather_ = hasGather_ || access.isOpaque;
        for (size_t axis = 0; axis < access.indices.size(); ++axis) {
          Bounds bounds = relax(inside_.facts, access.indices[axis], varying);
          if (!found) box.push_back(bounds);
          box[axis] = unite(inside_.facts, box[axis], bounds);
        }
        found = true;
      }
      if (found) solveRegion(region, box);
      linked = linked || found;
    }
    return linked;
  }

  Stmt build(bool preserveUnitLoops) const {
    Block moved = block_;
    Domain loops;
    Facts facts = inside_.facts;
    std::vector<Expr> guards;
    for (size_t i = 0; i < iterators_.size(); ++i) {
      const auto& [var, whole] = iterators_[i];
      Range range = wanted_[i] ? clipped(*wanted_[i], whole) : whole;
      if (Range& declared = moved.iters[i].domain; isLeftBehind(declared)) {
        declared = {usesAny(declared.min, leftLoops_) ? whole.min : declared.min, whole.extent};
      }
      Expr value = cast(var.type(), range.min);
      if (preserveUnitLoops || !range.extent.is(1)) {
        loops.push_back(
            {Var(fmt::format("ax{}", loops.size()), var.type()), rangeOf(cast(var.type(), range.extent))});
        facts = facts.with(loops.back().var, loops.back().range);
        value = value + loops.back().var;
      }
      moved.iters[i].binding = range.extent.is(1) ? value : facts.simplify(value);
      for (const Expr& end : conjuncts(facts.simplify(contains(whole, value)))) {
        if (!facts.prove(end)) guards.push_back(end);
      }
    }
    moved.predicate = guards.empty() ? Expr() : allOf(guards);
    Stmt nest = moved;
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      For header = loopOver(loop->var, loop->range.extent, nest).to<For>();
      header.span = block_.span;
      nest = header;
    }
    return nest;
  }

 private:
  /// Whether a declared domain mentions a loop that the block leaves.
  bool isLeftBehind(const Range& range) const {
    return usesAny(range.min, leftLoops_) || usesAny(range.extent, leftLoops_);
  }

  Domain varyingLoops(const Access& access) const {
    Domain domain;
    for (const Stmt& stmt : loopPath_) {
      const For* loop = stmt.as<For>();
      if (loop && sharesMemoryAcross(*loop, access.buffer->scope))
        domain.push_back({loop->var, loop->range()});
    }
    for (const VarRange& loop : access.nest.domain(inside_.nest.loops.size())) domain.push_back(loop);
    return domain;
  }

  void want(const Var& var, const Bounds& bounds) {
    for (size_t i = 0; i < iterators_.size(); ++i) {
      if (iterators_[i].var != var || (role_ == Role::Producer && isReducedOver(block_, block_.iters[i])))
        continue;
      wanted_[i] = wanted_[i] ? unite(inside_.facts, *wanted_[i], bounds) : bounds;
    }
  }

  std::vector<Var> iteratorsIn(const Expr& expr) const {
    std::vector<Var> vars = variablesOf(iterators_);
    std::erase_if(vars, [&](const Var& var) { return !uses(expr, var); });
    return vars;
  }

  /// Solves `low <= range(iterator) <= high`. A producer must touch the bounds; a consumer must stay in them.
  bool solveAxis(const Range& range, const Bounds& bounds) {
    std::vector<Var> vars = iteratorsIn(range.min);
    if (vars.size() != 1 || !iteratorsIn(range.extent).empty()) return false;
    std::optional<Strided> line = asStrided(Facts(function_), range.min, vars[0]);
    if (!line || !line->stride.constant() || line->stride.is(0)) return false;
    Expr slack = range.extent - 1;
    Expr low = bounds.low - line->base - (role_ == Role::Producer ? slack : slack * 0);
    Expr high = bounds.high - line->base - (role_ == Role::Producer ? slack * 0 : slack);
    int64_t stride = *line->stride.constant();
    if (stride < 0) std::tie(low, high) = std::pair(0 - high, 0 - low);
    want(vars[0], {inside_.facts.simplify(ceilDiv(low, std::abs(stride))),
                   inside_.facts.simplify(floorDiv(high, std::abs(stride)))});
    return true;
  }

  void solveRegion(const Region& region, std::vector<Bounds> box) {
    Mapping mixed;
    Domain elements;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      const Range& range = region.ranges[axis];
      Bounds& bounds = box[axis];
      const Expr& size = region.buffer->shape[axis];
      if (!bounds.low || !bounds.high || readsMemory(range.min)) bounds = {size * 0, size - 1};
      if (readsMemory(range.min) || solveAxis(range, bounds) || !range.extent.is(1) ||
          iteratorsIn(range.min).empty())
        continue;
      mixed.results.push_back(range.min);
      elements.push_back({Var("element", range.min.type()), {bounds.low, bounds.high - bounds.low + 1}});
    }
    if (elements.empty()) return;
    // What is left are digits, such as [j // 16, j % 16]: invert them together and bound the inverse.
    for (const VarRange& iterator : iterators_) {
      auto usesIt = [&](const Expr& result) { return uses(result, iterator.var); };
      if (std::any_of(mixed.results.begin(), mixed.results.end(), usesIt)) mixed.domain.push_back(iterator);
    }
    std::vector<Var> vars = variablesOf(elements);
    if (std::optional<Preimage> inverse =
            invert(within(inside_.facts, elements), mixed, {vars.begin(), vars.end()})) {
      for (size_t i = 0; i < mixed.domain.size(); ++i)
        want(mixed.domain[i].var, relax(inside_.facts, inverse->point[i], elements));
      return;
    }
    for (size_t i = 0; i < elements.size(); ++i) {
      const Expr& index = mixed.results[i];
      const Range& range = elements[i].range;
      if (index.op() != Op::FloorDiv || !(index[1].constant() > 0)) continue;
      solveAxis(pointAt(index[0]), {range.min * index[1], (range.min + range.extent) * index[1] - 1});
    }
  }

  /// The bounds, cut to `whole` where that leaves the extent the same in every iteration.
  Range clipped(Bounds bounds, const Range& whole) const {
    const Facts& facts = inside_.facts;
    if (!bounds.low || !bounds.high) return whole;
    Expr low = facts.simplify(maxOf(bounds.low, whole.min));
    Expr high = facts.simplify(minOf(bounds.high, whole.min + whole.extent - 1));
    std::vector<Var> loops = variablesOf(inside_.nest.domain());
    // A gather's index is bounded only by its type, and a loop over that would never end.
    if (hasGather_ && facts.bounds(bounds.high - bounds.low).high >= Interval::of(kUInt8).high) {
      bounds = {low, high};
    } else if (!usesAny(low, loops) && !usesAny(high, loops)) {
      auto isDecided = [](const Expr& end) { return end.op() != Op::Min && end.op() != Op::Max; };
      bounds = {isDecided(low) ? low : bounds.low, isDecided(high) ? high : bounds.high};
    }
    return {bounds.low, facts.simplify(bounds.high - bounds.low + 1)};
  }

  Function function_;
  const Block& block_;
  Path blockPath_;
  Path loopPath_;
  Context inside_;
  Role role_;
  bool hasGather_ = false;
  std::vector<Var> leftLoops_;
  Domain iterators_;
  std::vector<std::optional<Bounds>> wanted_;
};

}  // namespace

Stmt attachedNest(const Function& function, const Path& block, const Path& loop, Role role,
                  bool preserveUnitLoops) {
  Attachment attachment(function, block, loop, role);
  return attachment.solve() ? attachment.build(preserveUnitLoops) : Stmt();
}

Stmt limitedToOldInstances(const Function& function, const Path& block, const Path& loop, const Stmt& nest) {
  Function local = scopeAsFunction(function, block);
  Path oldPath = findPath(local.body, block.back().id());
  Path loopPath = findPath(local.body, loop.back().id());
  Context old = contextInside(local, oldPath);
  Facts facts = contextInside(local, loopPath).facts;
  Path newPath = findPath(nest, block.back().id());
  for (const Stmt& stmt : newPath) {
    if (const auto* header = stmt.as<For>()) facts = facts.with(*header);
  }
  Block moved = newPath.back().to<Block>();
  Mapping taken{old.nest.domain(sharedLoopCount(oldPath, loopPath)), allOf(old.nest.guards)};
  std::vector<Expr> values;
  for (const BlockIter& iter : moved.iters) {
    taken.results.push_back(old.resolve(iter.var));
    values.push_back(iter.binding);
  }
  moved.predicate = both(moved.predicate, preimage(facts.assuming(moved.predicate), taken, values).condition);
  return replaceAt(newPath, moved);
}

size_t sharedLoopCount(const Path& a, const Path& b) {
  size_t count = 0;
  for (size_t i = 0; i + 1 < std::min(a.size(), b.size()) && a[i].same(b[i]); ++i) {
    if (a[i].as<For>() || a[i].as<While>()) ++count;
  }
  return count;
}

}  // namespace tirc
