#pragma once

// Caches that are indexed by a block's iterators rather than by the buffer's own indices.

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Gives a block a cache that it indexes with its bare iterators.
///
///   B[i, j] = A[j, i + 1]      =>      A_reindex[i, j] = A[j, i + 1]
///                                      B[i, j] = A_reindex[i, j]
struct ReIndex {
  static constexpr PrimitiveInfo kInfo{"ReIndex", "reindex",
                                       "Use a buffer through a copy that the block's iterators index."};
  BlockRef block;
  BufferRef buffer;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that uses the buffer at one index");
    v.attr("buffer", &buffer, "the buffer to copy");
  }
  /// Returns the block that makes the copy.
  BlockRef apply(Edit& edit) const;
};

/// Like CacheRead for one block, with the cache indexed by a map of that block's iterators.
struct ReindexCacheRead {
  static constexpr PrimitiveInfo kInfo{"ReindexCacheRead", "reindex_cache_read",
                                       "Read a buffer through a copy in another layout."};
  BlockRef block;
  BufferRef buffer;
  std::string scope = "global";
  IndexMap map;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that reads the buffer at one index");
    v.attr("read_buffer_index", &buffer, "the buffer to copy", Field::ReadBuffer);
    v.attr("storage_scope", &scope, "the scope of the copy");
    v.input("index_map", &map, "the copy's indices as a function of the block's iterators");
  }
  BlockRef apply(Edit& edit) const;
};

/// Like CacheWrite, with the cache indexed by a map of the block's iterators.
struct ReindexCacheWrite {
  static constexpr PrimitiveInfo kInfo{"ReindexCacheWrite", "reindex_cache_write",
                                       "Write a buffer through a copy in another layout."};
  BlockRef block;
  BufferRef buffer;
  std::string scope = "global";
  IndexMap map;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "a block that writes the buffer at one index");
    v.attr("write_buffer_index", &buffer, "the buffer to stand in for", Field::WriteBuffer);
    v.attr("storage_scope", &scope, "the scope of the copy");
    v.input("index_map", &map, "the copy's indices as a function of the block's iterators");
  }
  BlockRef apply(Edit& edit) const;
};

}  // namespace tirc
