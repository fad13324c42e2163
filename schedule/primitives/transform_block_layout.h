#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Gives a block new iterators, which are a bijective function of the old ones, and a loop for each. Buffers
/// keep their layouts.
///
///   for i, j in grid(4, 8):      lambda i, j: (i * 8 + j,)      for ax0 in range(32):
///     B[i, j] = 0                           =>                    B[ax0 // 8, ax0 % 8] = 0
struct TransformBlockLayout {
  static constexpr PrimitiveInfo kInfo{"TransformBlockLayout", "transform_block_layout",
                                       "Re-index a block's iterators and rebuild its loops."};
  BlockRef block;
  IndexMap indexMap;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the block, alone in its loops");
    v.attr("index_map", &indexMap, "from the block's iterators to the new ones");
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
