#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Keeps only a window of a buffer whose tiles overlap, and computes each element once.
///
///   for t in range(2):                        for t in range(2):
///     for x in range(6):                        for x in range(6):
///       B[t * 4 + x] = ...            =>          if t < 1 or 2 <= x: B[(t * 4 + x) % 6] = ...
///     ... = B[t * 4 + y + k]                    ... = B[(t * 4 + y + k) % 6]
struct RollingBuffer {
  static constexpr PrimitiveInfo kInfo{"RollingBuffer", "rolling_buffer",
                                       "Keep a circular window of a buffer whose tiles overlap."};
  BlockRef block;
  BufferRef buffer;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the producer, computed at a loop of its consumers");
    v.attr("write_buffer_index", &buffer, "the buffer among its writes", Field::WriteBuffer);
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
