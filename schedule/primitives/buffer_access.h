#pragma once

// Steps that edit a block's `T.reads` and `T.writes`.

#include "tirc/schedule/primitive.h"

namespace tirc {

struct UnsafeHideBufferAccess {
  static constexpr PrimitiveInfo kInfo{"UnsafeHideBufferAccess", "unsafe_hide_buffer_access",
                                       "Delete entries from a block's reads or writes."};
  BlockRef block;
  std::string list;
  std::vector<int64_t> positions;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the block to edit");
    v.input("buf_type", &list, "\"read\" or \"write\"");
    v.input("buf_index_array", &positions, "the positions of the entries to delete");
  }
  void apply(Edit& edit) const;
};

/// Also lists the entry's position under `explicit_read_region` or `explicit_write_region`.
struct AnnotateBufferAccess {
  static constexpr PrimitiveInfo kInfo{"AnnotateBufferAccess", "annotate_buffer_access",
                                       "Replace one region of a block's reads or writes."};
  BlockRef block;
  int64_t position = 0;
  Side side = Side::Read;
  IndexMap ranges;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the block to edit");
    v.input("buffer_index", &position, "the position of the entry");
    v.input("buf_type", &side, "\"read\" or \"write\"");
    v.input("gen_new_ranges", &ranges,
            "from the block's iterators, an index or (begin, end) for each dimension", Field::Ranges);
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
