#pragma once

// The steps that turn one stage's loops inside a tile into vector code.

#include "tirc/schedule/auto/planner.h"

namespace tirc::autos {

/// For each axis of a stage, the loop that runs over it inside the tile, if there is one. Together they are a
/// perfect nest, in any order.
using AxisLoops = std::vector<std::optional<LoopRef>>;

/// The loops that compute_at has just given a block, with unit loops preserved.
AxisLoops loopsAfterMove(Schedule& schedule, const Stage& stage);

/// Vectorizes a stage with no reduction. With `unrolls`, a short body's other loops are unrolled too.
void emitMap(Planner& planner, const Stage& stage, AxisLoops loops, bool unrolls = false);

/// Tiles a reduction for the registers. Returns the loop in which an epilogue finds finished results.
std::optional<LoopRef> tileReduction(Planner& planner, const Stage& stage, const RegisterTile& tile,
                                     AxisLoops loops);

/// Reorders, unless the loops are in that order already.
void arrange(Schedule& schedule, const std::vector<LoopRef>& order);

}  // namespace tirc::autos
