#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Copies a buffer into a new one, which its readers then use instead.
///
///   B[i] = A[i] * 2      =>      A_local[i] = A[i]
///                                B[i] = A_local[i] * 2
struct CacheRead {
  static constexpr PrimitiveInfo kInfo{"CacheRead", "cache_read", "Read a buffer through a copy of it."};
  BlockRef block;
  BufferRef buffer;
  std::string scope = "global";
  std::vector<BlockRef> consumers;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that reads the buffer");
    v.attr("read_buffer_index", &buffer, "the buffer to copy", Field::ReadBuffer);
    v.attr("storage_scope", &scope, "the scope of the copy");
    v.input("consumer_blocks", &consumers, "the blocks that use the copy; by default, every reader",
            Field::Optional);
  }
  /// Returns the block that makes the copy.
  BlockRef apply(Edit& edit) const;
};

/// Makes a block write a new buffer, which is then copied to the original one.
///
///   B[i] = A[i] * 2      =>      B_local[i] = A[i] * 2
///                                B[i] = B_local[i]
struct CacheWrite {
  static constexpr PrimitiveInfo kInfo{"CacheWrite", "cache_write", "Write a buffer through a copy of it."};
  BlockRef block;
  BufferRef buffer;
  std::string scope = "global";
  std::vector<BlockRef> consumers;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the block that writes the buffer");
    v.attr("write_buffer_index", &buffer, "the buffer to stand in for", Field::WriteBuffer);
    v.attr("storage_scope", &scope, "the scope of the copy");
    v.input("consumer_blocks", &consumers, "later blocks that read the copy too", Field::Optional);
  }
  /// Returns the block that copies back.
  BlockRef apply(Edit& edit) const;
};

/// Makes a block that updates a buffer work on a copy.
///
///   A[i] = A[i] * 2      =>      A_local[i] = A[i]
///                                A_local[i] = A_local[i] * 2
///                                A[i] = A_local[i]
struct CacheInplace {
  static constexpr PrimitiveInfo kInfo{"CacheInplace", "cache_inplace",
                                       "Copy a buffer in, update the copy, and copy it out."};
  BlockRef block;
  BufferRef buffer;
  std::string scope = "global";

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that reads and writes the buffer");
    v.attr("read_buffer_index", &buffer, "the buffer to copy", Field::ReadBuffer);
    v.attr("storage_scope", &scope, "the scope of the copy");
  }
  /// Returns the block that copies in and the block that copies out.
  std::vector<BlockRef> apply(Edit& edit) const;
};

}  // namespace tirc
