#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Re-indexes a buffer everywhere, in the function's signature too. With `lambda i: (i // 4, i % 4)`:
///
///   B[i] = A[i] * 2      =>      B[i // 4, i % 4] = A[i] * 2
///
/// New positions that no old index reaches are padding. Separators in the map become the buffer's own.
struct TransformLayout {
  static constexpr PrimitiveInfo kInfo{"TransformLayout", "transform_layout",
                                       "Change where a buffer keeps each element."};
  BlockRef block;
  BufferRef buffer;
  IndexMap map;
  PadValue padValue;
  bool assumeInjective = false;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that uses the buffer");
    v.attr("buffer", &buffer, "the buffer to re-index");
    v.input("index_map", &map, "the new indices as a function of the old");
    v.attr("pad_value", &padValue,
           "what the padding holds: a constant, T.undef or a function of the new indices", Field::Optional);
    v.attr("assume_injective_transform", &assumeInjective,
           "promise that no two elements collide, and leave any holes alone",
           Field::Optional | Field::JsonBool);
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
