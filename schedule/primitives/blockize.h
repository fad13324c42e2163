#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Wraps a loop, or a run of blocks with their loops, in a new block, and returns it.
///
///   for i_0, i_1:                          for i_0:
///     B: B[i_0 * 4 + i_1] = 0       =>       B_o: vi_o = i_0
///                                              for i_1:
///                                                B: B[vi_o * 4 + i_1] = 0
struct Blockize {
  static constexpr PrimitiveInfo kInfo{"Blockize", "blockize",
                                       "Wrap a loop, or several blocks, in a new block."};
  LoopOrBlocks target;
  bool preserveUnitIters = true;

  void describe(FieldVisitor& v) {
    v.input("target", &target, "a loop with one block beneath it, or a list of consecutive blocks");
    v.attr("preserve_unit_iters", &preserveUnitIters, "keep iterators of extent 1 in the indices",
           Field::Optional | Field::JsonBool);
  }
  BlockRef apply(Edit& edit) const;
};

}  // namespace tirc
