#pragma once

// The steps that turn one stage's loops inside a tile into vector code.

#include "tirc/schedule/auto/carver.h"
#include "tirc/schedule/auto/planner.h"

namespace tirc::autos {

/// Vectorizes a stage with no reduction. With `unrolls`, a short body's other loops are unrolled too.
void emitMap(Planner& planner, const Stage& stage, AxisLoops loops, bool unrolls = false);

/// Tiles a reduction for the registers. Returns the loop in which an epilogue finds finished results.
std::optional<LoopRef> tileReduction(Planner& planner, const Stage& stage, const RegisterTile& tile,
                                     AxisLoops loops);

}  // namespace tirc::autos
