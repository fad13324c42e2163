#pragma once

#include "tirc/ir/arith/facts.h"

namespace tirc {

struct BlockRegions {
  std::vector<Region> reads;
  std::vector<Region> writes;
  /// Whether the body takes a buffer's pointer, which then counts as reading and writing all of it.
  bool hasOpaqueAccess = false;
};

/// The `T.reads` and `T.writes` that TVM infers for a block, in its order, which traces rely on: one bounding
/// box for each buffer by first access. Nested blocks contribute their own lists, the block's own buffers are
/// left out, and a block with an init does not list what it writes among its reads.
BlockRegions inferRegions(const Block& block);

/// The block with both lists inferred again.
Block withInferredRegions(Block block);

}  // namespace tirc
