#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Computes the expressions of a block that depend on its iterators alone ahead of time, into tables.
///
///   B[i, j] = A[i // 3, j]      =>      index_var_0[i] = i // 3
///                                       B[i, j] = A[index_var_0[i], j]
struct CacheIndex {
  static constexpr PrimitiveInfo kInfo{"CacheIndex", "cache_index",
                                       "Compute a block's index expressions ahead of time."};
  BlockRef block;
  std::string scope = "global";
  int64_t threshold = 0;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the block whose expressions are cached");
    v.attr("storage_scope", &scope, "the scope of the tables");
    v.attr("cse_thresh", &threshold, "how often an expression must appear", Field::Optional);
  }
  /// Returns the blocks that fill the tables.
  std::vector<BlockRef> apply(Edit& edit) const;
};

}  // namespace tirc
