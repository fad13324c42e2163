#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Splits a padding block into one that fills in the constant, which is returned, and one for the interior.
///
///   for i in range(10):                                 for i in range(10): B[i] = 0
///     B[i] = A[i - 1] if 1 <= i < 9 else 0      =>      for i in range(8):  B[i + 1] = A[i]
struct DecomposePadding {
  static constexpr PrimitiveInfo kInfo{
      "DecomposePadding", "decompose_padding",
      "Split a padding block into a constant fill and a copy of the interior."};
  BlockRef block;
  LoopRef loop;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that stores `if_then_else(inside, value, constant)`");
    v.input("loop", &loop, "the loop before which the constant is filled in");
  }
  BlockRef apply(Edit& edit) const;
};

}  // namespace tirc
