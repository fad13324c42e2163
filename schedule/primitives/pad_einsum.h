#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Rounds a block's extents up, and runs it on zero-padded copies of its operands.
///
///   for i in range(30):               for i0 in range(32): A_pad[i0] = A[i0] if i0 < 30 else 0
///     B[i] = A[i] * 2        =>       for i in range(32):  B_pad[i] = A_pad[i] * 2
///                                     for i0 in range(30): B[i0] = B_pad[i0]
struct PadEinsum {
  static constexpr PrimitiveInfo kInfo{"PadEinsum", "pad_einsum",
                                       "Round a block's extents up, on padded copies of its operands."};
  BlockRef block;
  std::vector<int64_t> padding;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block whose indices are its iterators");
    v.attr("padding", &padding, "for each iterator, the number that its extent becomes a multiple of");
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
