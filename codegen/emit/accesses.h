#pragma once

// Vector loads and stores of any pattern. None touches memory outside the span of the lanes that are on.

#include "tirc/codegen/builder/builder.h"

namespace tirc {

/// Where the lanes of one access lie.
struct LaneAddresses {
  /// The type of the whole value as it is in memory, so never bool.
  DType type;
  Value base;
  /// In lanes' own size from `base`: each lane's offset, or else the constant distance between neighbours.
  Value offsets;
  int64_t stride = 1;
  /// Whether the offsets are 32-bit numbers that are computed, not loaded, and so likely to rise slowly.
  bool mayBeClose = false;
  /// Null when every lane is on.
  Value mask;
  int aliasClass = 0;
  /// Whether lanes that are off lie in the buffer all the same, and no other thread uses them. With a stride,
  /// so does all that a power of two of lanes would span.
  bool ownsAllLanes = false;
};

Value readLanes(const LaneAddresses& addresses);
void writeLanes(const LaneAddresses& addresses, Value value);

}  // namespace tirc
