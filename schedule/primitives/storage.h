#pragma once

// Steps that change how a buffer is stored and leave every index as it is.

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Moves a scratch buffer to another scope, and renames it: `B` becomes `B_shared`.
struct SetScope {
  static constexpr PrimitiveInfo kInfo{"SetScope", "set_scope", "Move a scratch buffer to another scope."};
  BlockRef block;
  BufferRef buffer;
  std::string scope;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that writes the buffer");
    v.attr("buffer_index", &buffer, "the buffer to move", Field::WriteBuffer);
    v.attr("storage_scope", &scope, "the new scope");
  }
  void apply(Edit& edit) const;
};

/// The block annotation that lists [write index, axis, factor, offset] for each StorageAlign.
inline constexpr std::string_view kDimensionAlignmentKey = "buffer_dim_align";

/// Asks lowering for `stride[axis] % factor == offset`.
struct StorageAlign {
  static constexpr PrimitiveInfo kInfo{"StorageAlign", "storage_align",
                                       "Pad one stride of a scratch buffer."};
  BlockRef block;
  BufferRef buffer;
  int64_t axis = 0;
  int64_t factor = 1;
  int64_t offset = 0;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that writes the buffer");
    v.attr("buffer_index", &buffer, "the buffer to pad", Field::WriteBuffer);
    v.attr("axis", &axis, "the dimension whose stride is padded; negative counts from the end");
    v.attr("factor", &factor, "the modulus of the stride");
    v.attr("offset", &offset, "the stride's remainder");
  }
  void apply(Edit& edit) const;
};

/// Stores a scratch buffer in another type, converting at each store and load. It can change values.
struct UnsafeSetDType {
  static constexpr PrimitiveInfo kInfo{"UnsafeSetDType", "unsafe_set_dtype",
                                       "Store a scratch buffer in another type, which can change values."};
  BlockRef block;
  BufferRef buffer;
  std::string type;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that writes the buffer");
    v.attr("buffer_index", &buffer, "the buffer to convert", Field::WriteBuffer);
    v.attr("dtype", &type, "the new element type");
  }
  void apply(Edit& edit) const;
};

/// Starts a new physical dimension before each listed axis.
struct SetAxisSeparator {
  static constexpr PrimitiveInfo kInfo{"SetAxisSeparator", "set_axis_separator",
                                       "Group a buffer's axes into physical dimensions."};
  BlockRef block;
  BufferRef buffer;
  std::vector<int64_t> separators;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that uses the buffer");
    v.attr("buffer", &buffer, "the buffer to change");
    v.attr("axis_separators", &separators, "the axes that start a new group, in increasing order");
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
