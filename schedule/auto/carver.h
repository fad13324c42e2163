#pragma once

#include "tirc/schedule/auto/stage.h"
#include "tirc/schedule/schedule.h"

namespace tirc::autos {

/// For each axis of a stage, the loop that runs over it inside the tile, if there is one. Together they are a
/// perfect nest, in any order.
using AxisLoops = std::vector<std::optional<LoopRef>>;

/// The loops that compute_at has just given a block of so many axes, with unit loops preserved.
AxisLoops loopsAfterMove(Schedule& schedule, const BlockRef& block, size_t axes);

/// Reorders, unless the loops are in that order already.
void arrange(Schedule& schedule, const std::vector<LoopRef>& order);

/// Takes factors off a stage's loops, innermost first, and then puts the pieces in order.
class Carver {
 public:
  Carver(Schedule& schedule, AxisLoops loops) : schedule_(schedule), loops_(std::move(loops)) {}

  bool has(size_t axis) const { return loops_[axis].has_value(); }
  /// What is left of an axis.
  int64_t extent(size_t axis) const { return constantExtent(axis).value_or(kAssumedExtent); }
  std::optional<int64_t> constantExtent(size_t axis) const;

  /// Makes the innermost `size` values of what is left of an axis the next loop outward.
  void take(size_t axis, int64_t size, LoopKind kind = LoopKind::Serial);
  void takeRest(size_t axis, LoopKind kind = LoopKind::Serial);
  /// Makes `inner` run over `outer` too.
  void fuse(size_t outer, size_t inner);

  size_t taken() const { return pieces_.size(); }
  /// The loop just outside the innermost `count` pieces.
  std::optional<LoopRef> outside(size_t count) const;
  void finish();

 private:
  Schedule& schedule_;
  AxisLoops loops_;
  std::vector<std::pair<LoopRef, LoopKind>> pieces_;
};

}  // namespace tirc::autos
