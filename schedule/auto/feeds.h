#pragma once

#include "tirc/schedule/auto/register_tile.h"

namespace tirc::autos {

/// A tile of one vector along `axis` for each way to bring it its inputs: as they are or packed, and
/// converted ahead or by a dot instruction. `isConstant` is as for rankRegisterTiles.
std::vector<RegisterTile> waysToFeed(const Stage& stage, size_t axis, const std::vector<bool>& isConstant,
                                     const Machine& machine);

}  // namespace tirc::autos
