#pragma once

// Caches that are filled or drained in each iteration of a loop, by one block annotated `auto_copy`. The copy
// spans the thread-bound loops whose threads share the cache's scope.

#include "tirc/schedule/primitive.h"

namespace tirc {

struct ReadAt {
  static constexpr PrimitiveInfo kInfo{"ReadAt", "read_at", "Copy in what each iteration of a loop reads."};
  LoopRef loop;
  BlockRef block;
  BufferRef buffer;
  std::string scope = "global";

  void describe(FieldVisitor& v) {
    v.input("loop", &loop, "the loop beneath which the copy goes");
    v.input("block", &block, "a block beneath that loop");
    v.attr("read_buffer_index", &buffer, "the buffer to copy", Field::ReadBuffer);
    v.attr("storage_scope", &scope, "the scope of the copy");
  }
  /// Returns the block that makes the copy.
  BlockRef apply(Edit& edit) const;
};

struct WriteAt {
  static constexpr PrimitiveInfo kInfo{"WriteAt", "write_at",
                                       "Copy out what each iteration of a loop writes."};
  LoopRef loop;
  BlockRef block;
  BufferRef buffer;
  std::string scope = "global";

  void describe(FieldVisitor& v) {
    v.input("loop", &loop, "the loop beneath which the copy goes");
    v.input("block", &block, "a block beneath that loop");
    v.attr("write_buffer_index", &buffer, "the buffer to stand in for", Field::WriteBuffer);
    v.attr("storage_scope", &scope, "the scope of the copy");
  }
  /// Returns the block that copies back.
  BlockRef apply(Edit& edit) const;
};

}  // namespace tirc
