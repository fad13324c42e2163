// A tile of accumulators that is too large for the registers, or whose loops are not unrolled, is cut into
// slices that fit, and the reduction loops run once for each slice. So a schedule whose tile suits one
// machine is near its best on another. Each element still takes its terms in the same order.
//
//   for k:                              for s in range(4):
//     for i in 6, j in 64:        =>      for k:
//       C[i, j] += ..                       for i in 6, j in 16: C[i, s * 16 + j] += ..

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/lanes.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/compiler/lower/tile.h"
#include "tirc/ir/build.h"
#include "tirc/ir/equality.h"

namespace tirc::lower {
namespace {

/// A larger tile is a choice about caches, which is the schedule's to make.
constexpr int64_t kMaxTileBytes = int64_t{16} << 10;
constexpr size_t kMaxTileLoops = 8;

/// A size for each of the tile's loops.
using Slice = std::vector<int64_t>;

struct Operand {
  std::vector<Expr> indices;
  /// A transposed vector takes this many times the work of a dense one, and arrives in blocks of as many.
  int64_t weight = 1;
};

/// Nothing if one is gathered. That costs more than any accumulator, and the schedule's order is the one for
/// it.
std::optional<std::vector<Operand>> operandsOf(const Facts& facts, const Tile& tile) {
  constexpr int64_t kTransposedWeight = 4;
  Facts inner = within(facts, domainOf(tile.descent.loops));
  const Var& lane = tile.descent.loops.back().var;
  std::vector<Operand> operands;
  bool gathers = false;
  forEachAccess(tile.descent.site(), [&](const Element& element, bool /*isWrite*/) {
    bool isTile = element.buffer == tile.element.buffer;
    bool isDense =
        std::abs(constantStride(inner, element, lane).value_or(Interval::kInfinity)) <= kMaxShuffledStride;
    gathers = gathers || (!isDense && !isTransposed(inner, element, lane, tile.repeats.back()));
    if (!isTile) operands.push_back({element.indices, isDense ? 1 : kTransposedWeight});
  });
  return gathers ? std::nullopt : std::optional(std::move(operands));
}

/// Searches for the slice whose reduction takes the fewest cycles for the whole tile.
class SliceChooser {
 public:
  SliceChooser(const Tile& tile, std::vector<Operand> operands, const Machine& machine)
      : tile_(tile), machine_(machine), operands_(std::move(operands)) {
    Slice slice;
    search(slice, tile.registersPerVector(machine));
  }

  Slice best;

 private:
  void search(Slice& slice, int64_t accumulators) {
    if (slice.size() == tile_.loops.size()) return consider(slice, accumulators);
    const For& loop = tile_.loops[slice.size()];
    int64_t extent = *loop.extent.constant();
    bool isLanes = loop.loopKind == LoopKind::Vectorized;
    for (int64_t size = isLanes ? extent : 1; size <= extent; ++size) {
      int64_t grown = isLanes ? accumulators : accumulators * size;
      if (grown > machine_.vectorRegisters && size > 1 && !isLanes) break;
      slice.push_back(size);
      search(slice, grown);
      slice.pop_back();
    }
  }

  void consider(const Slice& slice, int64_t accumulators) {
    int64_t loads = 0;
    int64_t registers = accumulators;
    for (const Operand& operand : operands_) {
      // What a loop does not move is held in registers while that loop runs.
      int64_t count = 1;
      int64_t held = 1;
      for (auto [loop, size] : llvm::reverse(llvm::zip(tile_.loops, slice))) {
        bool isLanes = loop.loopKind == LoopKind::Vectorized;
        if (dependsOn(operand.indices, loop.var)) {
          count *= isLanes ? tile_.registersPerVector(machine_) : size;
        } else if (size > 1) {
          held = count;
        }
      }
      loads += count * operand.weight;
      registers += (operand.weight > 1 ? count : held) * operand.weight;
    }
    if (registers > machine_.vectorRegisters && !best.empty()) return;
    // Loads are never quite free, so of two slices that keep the multipliers busy the one with fewer wins.
    constexpr double kLoadCost = 0.1;
    double cycles = std::max({static_cast<double>(accumulators) / machine_.fmaPorts,
                              static_cast<double>(loads) / machine_.loadPorts,
                              static_cast<double>(machine_.fmaLatency)}) +
                    kLoadCost * static_cast<double>(loads);
    for (auto [loop, size] : llvm::zip(tile_.loops, slice))
      cycles *= static_cast<double>(ceilDiv(*loop.extent.constant(), size));
    if (!best.empty() && cycles >= leastCycles_) return;
    best = slice;
    leastCycles_ = cycles;
  }

  const Tile& tile_;
  const Machine& machine_;
  std::vector<Operand> operands_;
  double leastCycles_ = 0;
};

/// Joins serial loops that were split from one and are neighbours again, so that the innermost is long.
Stmt rejoin(const Facts& facts, const Stmt& stmt) {
  Stmt result =
      mapChildren(facts, stmt, [](const Facts& inner, const Stmt& child) { return rejoin(inner, child); });
  const auto* outer = result.as<For>();
  const auto* inner = outer ? outer->body.as<For>() : nullptr;
  if (!inner || outer->loopKind != LoopKind::Serial || inner->loopKind != LoopKind::Serial ||
      !inner->extent.constant() || !outer->extent.constant())
    return result;
  Var joined(inner->var.name(), outer->var.type());

  Interval extent = facts.bounds(outer->extent) * facts.bounds(inner->extent);
  if (!extent.within(Interval::of(kInt32))) return result;
  For loop = loopLike(*inner, joined, intImm(extent.high), noOp(), LoopKind::Serial).to<For>();
  auto bodyAt = [&](const Expr& high, const Expr& low) {
    return simplify(facts.with(loop), substitute(inner->body, {{outer->var, high}, {inner->var, low}}));
  };
  loop.body = bodyAt(floorDiv(joined, inner->extent), floorMod(joined, inner->extent));
  return structurallyEqual(loop.body, bodyAt(intImm(0), joined)) ? loop : result;
}

Stmt sliced(const Tile& tile, const std::optional<Fill>& fill, const Slice& slice) {
  std::vector<For> outer;
  std::vector<For> inner;
  std::vector<Expr> inside;
  VarMap<Expr> positions;
  for (auto [loop, size] : llvm::zip(tile.loops, slice)) {
    For& part = inner.emplace_back(loop);
    if (loop.loopKind == LoopKind::Vectorized) continue;
    part.extent = intImm(size, loop.var.type());
    part.loopKind = LoopKind::Unrolled;
    Var step(loop.var.name() + "_slice", loop.var.type());
    outer.push_back(loopOver(step, ceilDiv(loop.extent, size), noOp()).to<For>());
    positions[loop.var] = step * size + loop.var;
    inside.push_back(lt(positions[loop.var], loop.extent));
  }
  auto nest = [&](const std::vector<For>& loops, std::vector<Expr> guards, const Stmt& body) {
    guards = substitute(guards, positions);
    llvm::append_range(guards, inside);
    return copyNest(loops, guards, substitute(body, positions));
  };
  std::vector<Stmt> parts;
  if (fill) {
    parts.push_back(
        guardedBy(fill->condition,
                  nest(inner, fill->guards, Store{tile.element.buffer, tile.element.indices, fill->value})));
  }
  // Lanes stay innermost, even those that share an element.
  std::vector<For> loops = tile.descent.loops;
  std::erase_if(loops, [&](const For& loop) { return !llvm::is_contained(tile.repeats, loop.var); });
  loops.insert(loops.end() - (loops.back().loopKind == LoopKind::Vectorized ? 1 : 0), inner.begin(),
               inner.end());
  parts.push_back(nest(loops, tile.descent.guards, tile.descent.site()));
  return copyNest(outer, {}, sequence(std::move(parts)));
}

class TileFitter {
 public:
  TileFitter(const Function& function, const Machine& machine)
      : machine_(machine), aliased_(aliasedBuffers(function)) {}

  Stmt operator()(const Facts& facts, const Stmt& stmt) const {
    return mapWithPrevious(stmt,
                           [&](const Stmt& member, Stmt& previous) { return fit(facts, member, previous); });
  }

 private:
  bool needsSlicing(const Facts& facts, const Tile& tile) const {
    const Descent& descent = tile.descent;
    std::vector<Var> moving = variablesOf(domainOf(tile.loops));
    bool isRectangular =
        llvm::none_of(descent.loops, [&](const For& loop) { return usesAny(loop.extent, moving); });
    return (!tile.isExpanded() || tile.registers(machine_) >= machine_.vectorRegisters) &&
           tile.registers(machine_) <= kMaxTileBytes / machine_.vectorBytes &&
           tile.loops.size() <= kMaxTileLoops && isRectangular && descent.isPerfect() &&
           descent.loops.back().loopKind == LoopKind::Vectorized && operandsOf(facts, tile);
  }

  Stmt fit(const Facts& facts, const Stmt& stmt, Stmt& previous) const {
    std::vector<Buffer> written =
        asGuarded(stmt).body.as<For>() ? writtenBuffers(stmt) : std::vector<Buffer>();
    if (written.size() == 1 && !aliased_.contains(written.front())) {
      if (std::optional<Tile> tile = findTile(
              facts, stmt, written.front(), [&](const Tile& found) { return needsSlicing(facts, found); })) {
        std::optional<Fill> fill = matchFill(facts, previous, *tile);
        if (fill) previous = {};
        return rejoin(facts,
                      simplify(facts, sliced(*tile, fill,
                                             SliceChooser(*tile, *operandsOf(facts, *tile), machine_).best)));
      }
    }
    return mapChildren(facts, stmt,
                       [&](const Facts& inner, const Stmt& child) { return (*this)(inner, child); });
  }

  const Machine& machine_;
  BufferSet aliased_;
};

}  // namespace

Stmt fitTiles(const Function& function, const PassContext& context) {
  return TileFitter(function, context.machine)(Facts(function), function.body);
}

}  // namespace tirc::lower
