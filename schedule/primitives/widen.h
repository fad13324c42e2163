#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Stores a scratch buffer in a type that holds every value of its own, so that a conversion is done once by
/// the writer instead of at each read.
///
///   B[i] = A[i]                   =>      B[i] = int16(A[i])
///   C[j] += int32(B[i]) * ...             C[j] += int32(B[i]) * ...
struct Widen {
  static constexpr PrimitiveInfo kInfo{
      "Widen", "widen", "Store a scratch buffer in a wider type, with the same values.", false};
  BlockRef block;
  BufferRef buffer;
  std::string type;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that writes the buffer");
    v.attr("buffer_index", &buffer, "the buffer, among those that the block writes", Field::WriteBuffer);
    v.attr("dtype", &type, "a type that holds every value of the buffer's");
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
