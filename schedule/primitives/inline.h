#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Replaces each load of a block's result with the expression that the block stores.
///
///   B[i] = A[i] * 2      =>      C[i] = A[i + 1] * 2 + 1
///   C[i] = B[i + 1] + 1
struct ComputeInline {
  static constexpr PrimitiveInfo kInfo{"ComputeInline", "compute_inline",
                                       "Compute a block's values where they are read."};
  BlockRef block;

  void describe(FieldVisitor& v) { v.input("block", &block, "the producer to remove"); }
  void apply(Edit& edit) const;
};

/// Moves a block's computation into the block that produces its operand.
///
///   B[i, j] = A[i, j] * 2      =>      C[j, i] = A[i, j] * 2 + 1
///   C[i, j] = B[j, i] + 1
struct ReverseComputeInline {
  static constexpr PrimitiveInfo kInfo{"ReverseComputeInline", "reverse_compute_inline",
                                       "Fold a block into its producer."};
  BlockRef block;

  void describe(FieldVisitor& v) { v.input("block", &block, "the consumer to remove"); }
  void apply(Edit& edit) const;
};

}  // namespace tirc
