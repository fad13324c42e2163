// tileReduction, declared in inner_loops.h.

#include "tirc/schedule/auto/inner_loops.h"

namespace tirc::autos {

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
  // A tile that fills the registers is long enough, and its repeats would make it spill.
  if (!tile.isUnrolled && !tile.windowAxis && tile.dotTerms == 1 &&
      instructions > 0.75 * planner.machine.vectorRegisters)
    instructions = kMostUnrolled;
  for (size_t axis = stage.axes.size(); axis-- > 0;) {
    if (!stage.axes[axis].isReduction) continue;
    if (tile.reductionBlock != 0 && axis == tile.blockedAxis) {
      carver.take(axis, tile.reductionBlock / (tile.dotTerms > 1 && tile.dotAxis == axis ? tile.dotTerms : 1),
                  LoopKind::Serial);
      instructions = kMostUnrolled;
      continue;
    }
    // Copies that load the same elements for different rows would keep them all in registers at once.
    if (carver.has(axis) && !tile.rows.empty() && stage.slides(tile.rows[0].axis, axis))
      instructions = kMostUnrolled;
    instructions *= static_cast<double>(carver.extent(axis));
    bool unrolls = instructions <= kMostUnrolled && carver.constantExtent(axis) && axis != tile.vectorAxis;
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
