#pragma once

// The model that prices register tiles.

#include "tirc/schedule/auto/register_tile.h"

namespace tirc::autos {

int64_t registersFor(const Stage& stage, const RegisterTile& tile, const Machine& machine);

/// Fills in the tile's streams and whether it is unrolled, and gives a figure, in cycles for the whole stage,
/// to rank it by. `isConstant` is as for rankRegisterTiles.
double priceTile(const Stage& stage, RegisterTile& tile, const std::vector<bool>& isConstant,
                 const Machine& machine);

/// The estimated cycles that one core takes for a box of the stage, with its inputs in a near cache.
double cyclesFor(const Stage& stage, const RegisterTile& tile, const Box& box, const Machine& machine);

}  // namespace tirc::autos
