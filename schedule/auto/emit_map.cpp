// emitMap, declared in inner_loops.h.

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "tirc/ir/arith/interval.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/auto/inner_loops.h"
#include "tirc/schedule/primitives/cache.h"
#include "tirc/schedule/primitives/compute_at.h"

namespace tirc::autos {
namespace {

/// A body of at most this many instructions is mostly loop overhead unless it is repeated.
constexpr double kShortBody = 8;
/// One of more than this many would take longer to compile than its repeats gain.
constexpr double kLongBody = 80;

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

class MapEmitter {
 public:
  MapEmitter(Planner& planner, const Stage& stage, AxisLoops loops)
      : planner_(planner),
        machine_(planner.machine),
        stage_(stage),
        carver_(planner.schedule, std::move(loops)),
        axes_(byOutputStride(stage, carver_)),
        lanes_(std::max<int64_t>(machine_.vectorBytes / stage.narrowestBytes, 1)) {}

  void emit(bool unrolls) {
    if (axes_.empty()) return;
    across_ = axes_[0];
    lengthen(carver_, planner_.schedule, stage_, across_, lanes_);
    // A run of a few elements is interleaved: the lanes take the next axis, and the run is unrolled around
    // them.
    if (runOf(across_) <= 4 && axes_.size() > 1 && runOf(axes_[1]) > 2 * runOf(across_)) {
      interleaved_ = std::exchange(across_, axes_[1]);
      lengthen(carver_, planner_.schedule, stage_, across_, lanes_);
    }
    std::optional<size_t> turning = turningAxis(stage_, carver_, across_);
    if (turning && needsStaging(*turning) &&
        planner_.attempt([&] { emitStagedTranspose(carver_, *turning); }))
      return;
    if (turning) {
      carveTranspose(*turning, unrolls);
    } else {
      carveStraight(unrolls);
    }
    for (size_t axis : axes_) {
      if (unrolls && isShort() && !turning) {
        carver_.takeRest(axis, LoopKind::Unrolled);
      } else if (period() == 0) {
        carver_.takeRest(axis);
      }
    }
    carver_.finish();
  }

 private:
  bool isShort() const { return stage_.operations <= kShortBody; }
  /// The width of the output's panels, if it is laid out in panels.
  int64_t period() const { return stage_.output().motions[across_].period; }

  int64_t runOf(size_t axis) const {
    int64_t period = stage_.output().motions[axis].period;
    return period == 0 ? carver_.extent(axis) : std::min(period, carver_.extent(axis));
  }

  /// The side of a register transpose.
  int64_t square() const {
    int64_t bytes = stage_.output().elementBytes() * (interleaved_ ? runOf(*interleaved_) : 1);
    return std::min<int64_t>(machine_.vectorBytes / bytes, 16);
  }

  int64_t pickWidth(int64_t width, int64_t least) {
    if (carver_.extent(across_) <= width) return width;
    return planner_.pick(fmt::format("the vector width of `{}`", stage_.name),
                         {width, 2 * width, std::max(width / 2, least)});
  }

  void carveStraight(bool unrolls) {
    std::optional<size_t> rows = unrolls || interleaved_ ? std::nullopt : stage_.stencilAxis();
    if (rows && (rows == across_ || carver_.extent(*rows) == 1)) rows.reset();
    int64_t vectors = rows || stage_.widestBytes > 2 * stage_.narrowestBytes  ? 1
                      : stage_.hasConditions || stage_.operations > kLongBody ? 2
                                                                              : 4;
    int64_t width = period() != 0 ? period()
                    : unrolls     ? lanes_ * vectors
                                  : pickWidth(lanes_ * vectors, lanes_);
    carver_.take(across_, unrolls && isShort() ? carver_.extent(across_) : width, LoopKind::Vectorized);
    if (interleaved_) carver_.take(*interleaved_, runOf(*interleaved_), LoopKind::Unrolled);
    if (!rows) return;
    int64_t count = stage_.stencilRows();
    carver_.take(*rows, planner_.pick(fmt::format("the rows of `{}`", stage_.name), {count, count / 2, 1}),
                 LoopKind::Unrolled);
  }

  void carveTranspose(size_t turning, bool unrolls) {
    int64_t side = square();
    if (turning != interleaved_) lengthen(carver_, planner_.schedule, stage_, turning, side);
    int64_t line = std::min(2 * side, machine_.cacheLineBytes / stage_.output().elementBytes());
    int64_t width = isShort() && !interleaved_ ? std::max(line, side) : side;
    width = period() != 0 ? std::gcd(width, period()) : unrolls ? width : pickWidth(width, side);
    carver_.take(across_, width, LoopKind::Vectorized);
    if (interleaved_) {
      carver_.take(*interleaved_, runOf(*interleaved_) * (turning == interleaved_ ? side : 1),
                   LoopKind::Unrolled);
    }
    if (turning != interleaved_) carver_.take(turning, side, LoopKind::Unrolled);
    // A band of tiles uses whole cache lines of the input, and runs along the output, since stores that miss
    // cost more than loads that do.
    carver_.take(turning, machine_.cacheLineBytes / machine_.vectorBytes);
    if (period() == 0) carver_.takeRest(across_);
    carver_.takeRest(turning);
  }

  int64_t stagedRun() const { return kStagedRunBytes / stage_.output().elementBytes(); }

  /// Whether the rows of a transposed tile would all land in a few sets of the cache, far from the core.
  bool needsStaging(size_t turning) const {
    const Operand& output = stage_.output();
    auto isScratch = [&](const Operand& operand) { return planner_.isScratch(operand.buffer); };
    return llvm::none_of(stage_.inputs, isScratch) && !interleaved_ && period() == 0 &&
           stage_.outputs.size() == 1 && machine_.vectorBytes <= machine_.cacheLineBytes &&
           !isScratch(output) && output.motions[across_].isContiguous() &&
           output.motions[turning].stride * output.elementBytes() % kSetBytes == 0 &&
           output.bytesOver(stage_.wholeBox()) > static_cast<double>(machine_.l2Bytes) &&
           carver_.extent(across_) >= stagedRun() && carver_.extent(turning) >= 2 * square();
  }

  /// Transposes a block into the first-level cache, and copies it out row by row.
  void emitStagedTranspose(Carver carver, size_t turning) {
    int64_t rows = std::bit_floor<uint64_t>(machine_.l1Bytes * 3 / 4 / kStagedRunBytes);
    carver.take(across_, square(), LoopKind::Vectorized);
    carver.take(turning, square(), LoopKind::Unrolled);
    carver.take(turning, rows / square());
    carver.take(across_, stagedRun() / square());
    size_t inBlock = carver.taken();
    carver.takeRest(across_);
    carver.finish();
    Schedule& schedule = planner_.schedule;
    BlockRef copy = schedule.run(CacheWrite{.block = BlockRef(stage_.block), .buffer = 0});
    schedule.run(ReverseComputeAt{{copy, *carver.outside(inBlock), true}});
    size_t rank = stage_.output().buffer.rank();
    Carver copier(schedule, loopsAfterMove(schedule, copy, rank));
    copier.takeRest(rank - 1, LoopKind::Vectorized);
    copier.finish();
    planner_.explain(fmt::format(
        "`{}` goes through a small buffer, since its rows would collide in the cache", stage_.name));
  }

  static constexpr int64_t kStagedRunBytes = 512;
  /// Lines that are a multiple of this apart share at most two sets of a first-level cache.
  static constexpr int64_t kSetBytes = 2048;

  Planner& planner_;
  const Machine& machine_;
  const Stage& stage_;
  Carver carver_;
  std::vector<size_t> axes_;
  int64_t lanes_;
  /// The axis of the lanes.
  size_t across_ = 0;
  std::optional<size_t> interleaved_;
};

}  // namespace

void emitMap(Planner& planner, const Stage& stage, AxisLoops loops, bool unrolls) {
  MapEmitter(planner, stage, std::move(loops)).emit(unrolls);
}

}  // namespace tirc::autos
