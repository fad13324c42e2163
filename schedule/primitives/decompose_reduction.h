#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Moves a reduction's init into a block of its own before a loop, and returns that block.
///
///   for j, k:                        for j_init:
///     C: init C[j] = 0        =>       C_init: C[j_init] = 0
///        C[j] += A[j, k]             for j, k:
///                                      C_update: C[j] += A[j, k]
struct DecomposeReduction {
  static constexpr PrimitiveInfo kInfo{"DecomposeReduction", "decompose_reduction",
                                       "Move a reduction's init into a block of its own."};
  BlockRef block;
  LoopRef loop;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the reduction");
    v.input("loop", &loop, "the loop before which the init will run");
  }
  BlockRef apply(Edit& edit) const;
};

}  // namespace tirc
