#include "tirc/schedule/auto/inner_loops.h"

#include <algorithm>
#include <numeric>

#include "tirc/ir/arith/interval.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/fuse.h"
#include "tirc/schedule/primitives/loop_kind.h"
#include "tirc/schedule/primitives/queries.h"
#include "tirc/schedule/primitives/reorder.h"
#include "tirc/schedule/primitives/split.h"

namespace tirc::autos {
namespace {

/// Takes factors off a stage's loops, innermost first, and then puts the pieces in order.
class Carver {
 public:
  Carver(Schedule& schedule, AxisLoops loops) : schedule_(schedule), loops_(std::move(loops)) {}

  /// What is left of an axis.
  int64_t extent(size_t axis) const {
    return loops_[axis] ? constantExtent(axis).value_or(kAssumedExtent) : 1;
  }
  std::optional<int64_t> constantExtent(size_t axis) const {
    return loops_[axis] ? schedule_.get(*loops_[axis]).extent.constant() : 1;
  }

  /// Makes the innermost `size` values of what is left of an axis the next loop outward.
  void take(size_t axis, int64_t size, LoopKind kind) {
    if (!loops_[axis] || size <= 1) return;
    if (constantExtent(axis) && extent(axis) <= size) return takeRest(axis, kind);
    std::vector<LoopRef> parts = schedule_.run(Split{.loop = *loops_[axis], .factors = {kInferred, size}});
    loops_[axis] = parts[0];
    pieces_.push_back({parts[1], kind});
  }

  void takeRest(size_t axis, LoopKind kind = LoopKind::Serial) {
    if (loops_[axis]) pieces_.push_back({*loops_[axis], constantExtent(axis) == 1 ? LoopKind::Serial : kind});
    loops_[axis].reset();
  }

  /// Makes `inner` run over `outer` too. The two must be neighbours.
  void fuse(size_t outer, size_t inner) {
    arrange(schedule_, {*loops_[outer], *loops_[inner]});
    loops_[inner] = schedule_.run(Fuse{.loops = {*loops_[outer], *loops_[inner]}});
    loops_[outer].reset();
  }

  bool has(size_t axis) const { return loops_[axis].has_value(); }
  size_t taken() const { return pieces_.size(); }
  /// The loop just outside the innermost `count` pieces.
  std::optional<LoopRef> outside(size_t count) const {
    return count < pieces_.size() ? std::optional(pieces_[count].first) : std::nullopt;
  }

  void finish() {
    for (size_t axis = loops_.size(); axis-- > 0;) takeRest(axis);
    std::vector<LoopRef> order;
    for (auto piece = pieces_.rbegin(); piece != pieces_.rend(); ++piece) order.push_back(piece->first);
    arrange(schedule_, order);
    for (const auto& [loop, kind] : pieces_) {
      if (kind == LoopKind::Unrolled) schedule_.run(Unroll{loop});
    }
    for (const auto& [loop, kind] : pieces_) {
      if (kind == LoopKind::Vectorized) schedule_.run(Vectorize{loop});
    }
  }

 private:
  Schedule& schedule_;
  AxisLoops loops_;
  std::vector<std::pair<LoopRef, LoopKind>> pieces_;
};

/// Whether stepping off the end of `inner` is a step of `outer` in every access.
bool isSeamless(const Stage& stage, size_t outer, size_t inner, int64_t extent) {
  auto continues = [&](const Operand& operand) {
    const Motion& a = operand.motions[outer];
    const Motion& b = operand.motions[inner];
    return a.isRegular && b.isRegular && a.period == 0 && b.period == 0 && a.stride == b.stride * extent;
  };
  return !stage.axes[outer].isInValues && !stage.axes[inner].isInValues &&
         std::all_of(stage.inputs.begin(), stage.inputs.end(), continues) &&
         std::all_of(stage.outputs.begin(), stage.outputs.end(), continues);
}

/// Lengthens a short or ragged axis with the axes before it, where memory runs straight on.
void lengthen(Carver& carver, const Schedule& schedule, const Stage& stage, size_t axis, int64_t lanes) {
  Expr predicate = schedule.get(BlockRef(stage.block)).predicate;
  for (size_t outer = axis; outer-- > 0;) {
    if (!carver.has(axis) || !carver.has(outer)) return;
    std::optional<int64_t> extent = carver.constantExtent(axis);
    if (!extent || *extent % lanes == 0 || *extent > 16 * lanes || !carver.constantExtent(outer)) return;
    if (!isSeamless(stage, outer, axis, *extent)) return;
    for (const BlockIter& iter : schedule.get(BlockRef(stage.block)).iters) {
      bool isFused = iter.var == stage.axes[outer].iterator || iter.var == stage.axes[axis].iterator;
      if (isFused && usesAny(predicate, variablesOf(iter.binding))) return;
    }
    carver.fuse(outer, axis);
  }
}

/// The axes in the order of their steps through the output, smallest first.
std::vector<size_t> byOutputStride(const Stage& stage, const Carver& carver) {
  std::vector<size_t> axes;
  for (size_t axis = stage.axes.size(); axis-- > 0;) {
    if (carver.extent(axis) > 1) axes.push_back(axis);
  }
  auto step = [&](size_t axis) {
    const Motion& motion = stage.output().motions[axis];
    return motion.isRegular && motion.stride != 0 ? std::abs(motion.stride) : Interval::kInfinity;
  };
  std::stable_sort(axes.begin(), axes.end(), [&](size_t a, size_t b) { return step(a) < step(b); });
  return axes;
}

/// An axis along which an input is contiguous, though lanes along `across` would stride through it.
std::optional<size_t> turningAxis(const Stage& stage, const Carver& carver, size_t across) {
  for (const Operand& input : stage.inputs) {
    if (!input.motions[across].isRegular || std::abs(input.motions[across].stride) <= 2) continue;
    for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
      if (axis != across && input.motions[axis].isContiguous() && carver.extent(axis) > 1) return axis;
    }
  }
  return std::nullopt;
}

}  // namespace

void arrange(Schedule& schedule, const std::vector<LoopRef>& order) {
  for (size_t i = 1; i < order.size(); ++i) {
    if (schedule.get(order[i - 1]).body.id() != order[i].id) return schedule.run(Reorder{order});
  }
}

AxisLoops loopsAfterMove(Schedule& schedule, const Stage& stage) {
  std::vector<LoopRef> loops = schedule.run(GetLoops{BlockRef(stage.block)});
  return {loops.end() - stage.axes.size(), loops.end()};
}

void emitMap(Planner& planner, const Stage& stage, AxisLoops loops, bool unrolls) {
  const Machine& machine = planner.machine;
  Carver carver(planner.schedule, std::move(loops));
  std::vector<size_t> axes = byOutputStride(stage, carver);
  if (axes.empty()) return;
  int64_t lanes = std::max<int64_t>(machine.vectorBytes / stage.narrowestBytes, 1);
  size_t across = axes[0];
  lengthen(carver, planner.schedule, stage, across, lanes);
  auto runOf = [&](size_t axis) {
    int64_t period = stage.output().motions[axis].period;
    return period == 0 ? carver.extent(axis) : std::min(period, carver.extent(axis));
  };
  // A run of a few elements is interleaved: the lanes take the next axis, and the run is unrolled around
  // them.
  std::optional<size_t> interleaved;
  if (runOf(across) <= 4 && axes.size() > 1 && runOf(axes[1]) > 2 * runOf(across)) {
    interleaved = std::exchange(across, axes[1]);
    lengthen(carver, planner.schedule, stage, across, lanes);
  }
  std::optional<size_t> turning = turningAxis(stage, carver, across);
  int64_t square = std::min<int64_t>(
      machine.vectorBytes / (stage.output().elementBytes() * (interleaved ? runOf(*interleaved) : 1)), 16);
  if (turning && turning != interleaved) lengthen(carver, planner.schedule, stage, *turning, square);

  bool isShort = stage.operations <= 8;
  int64_t line = std::min(2 * square, machine.cacheLineBytes / stage.output().elementBytes());
  int64_t width = turning ? (isShort && !interleaved ? std::max(line, square) : square)
                          : lanes * (stage.widestBytes > 2 * stage.narrowestBytes ? 1
                                     : isShort && !stage.hasConditions            ? 4
                                                                                  : 2);
  if (int64_t period = stage.output().motions[across].period; period != 0) {
    width = turning ? std::gcd(width, period) : period;
  } else if (!unrolls && carver.extent(across) > width) {
    width = planner.pick(fmt::format("the vector width of `{}`", stage.name),
                         {width, 2 * width, std::max(width / 2, turning ? square : lanes)});
  }
  carver.take(across, unrolls && isShort && !turning ? carver.extent(across) : width, LoopKind::Vectorized);
  if (interleaved)
    carver.take(*interleaved, runOf(*interleaved) * (turning == interleaved ? square : 1),
                LoopKind::Unrolled);
  if (turning) {
    if (turning != interleaved) carver.take(*turning, square, LoopKind::Unrolled);
    // A band of tiles uses whole cache lines of the input, and runs along the output, since stores that miss
    // cost more than loads that do.
    carver.take(*turning, machine.cacheLineBytes / machine.vectorBytes, LoopKind::Serial);
    if (stage.output().motions[across].period == 0) carver.takeRest(across);
    carver.takeRest(*turning);
  }
  for (size_t axis : axes) {
    bool isPanelled = stage.output().motions[across].period != 0;
    if (unrolls && isShort && !turning) {
      carver.takeRest(axis, LoopKind::Unrolled);
    } else if (!isPanelled) {
      carver.takeRest(axis);
    }
  }
  carver.finish();
}

std::optional<LoopRef> tileReduction(Planner& planner, const Stage& stage, const RegisterTile& tile,
                                     AxisLoops loops) {
  Carver carver(planner.schedule, std::move(loops));
  bool combinesLanes = stage.axes[tile.vectorAxis].isReduction;
  if (!combinesLanes) carver.take(tile.dotAxis, tile.dotTerms, LoopKind::Unrolled);
  carver.take(tile.vectorAxis, tile.width(), LoopKind::Vectorized);
  double instructions = tile.operations * static_cast<double>(tile.vectors);
  if (tile.windowAxis) {
    instructions *= static_cast<double>(carver.extent(*tile.windowAxis));
    carver.takeRest(*tile.windowAxis, LoopKind::Unrolled);
  }
  for (auto rows = tile.rows.rbegin(); rows != tile.rows.rend(); ++rows) {
    carver.take(rows->axis, rows->count, LoopKind::Unrolled);
    instructions *= static_cast<double>(rows->count);
  }
  // Short reductions, such as a window's, are unrolled while the code stays small.
  constexpr double kMostInstructions = 112;
  for (size_t axis = stage.axes.size(); axis-- > 0;) {
    if (!stage.axes[axis].isReduction) continue;
    if (tile.reductionBlock != 0 && axis == tile.blockedAxis) {
      carver.take(axis, tile.reductionBlock / (tile.dotTerms > 1 && tile.dotAxis == axis ? tile.dotTerms : 1),
                  LoopKind::Serial);
      instructions = kMostInstructions;
      continue;
    }
    // Copies that load the same elements for different rows would keep them all in registers at once.
    auto overlaps = [&](const Operand& input) {
      return !tile.rows.empty() && slideOf(input, tile.rows[0].axis, axis);
    };
    if (carver.has(axis) && std::any_of(stage.inputs.begin(), stage.inputs.end(), overlaps))
      instructions = kMostInstructions;
    instructions *= static_cast<double>(carver.extent(axis));
    bool unrolls =
        instructions <= kMostInstructions && carver.constantExtent(axis) && axis != tile.vectorAxis;
    carver.takeRest(axis, unrolls ? LoopKind::Unrolled : LoopKind::Serial);
  }
  size_t finished = carver.taken();
  // Panels go innermost, so that the rows' inputs are used again while they are near. A transposed result is
  // drained a panel at a time instead, along the rows.
  if (!tile.isTransposed) carver.takeRest(tile.vectorAxis);
  for (size_t axis = stage.axes.size(); axis-- > 0;) {
    if (axis != tile.vectorAxis && !stage.axes[axis].isReduction) carver.takeRest(axis);
  }
  if (tile.isTransposed) finished = carver.taken();
  carver.finish();
  return carver.outside(finished);
}

}  // namespace tirc::autos
