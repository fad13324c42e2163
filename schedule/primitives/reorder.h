#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// reorder(k, i):  for i, j, k in grid(2, 3, 4)  =>  for k, j, i in grid(4, 3, 2)
struct Reorder {
  static constexpr PrimitiveInfo kInfo{"Reorder", "reorder", "Put loops of one nest in another order."};
  std::vector<LoopRef> loops;

  void describe(FieldVisitor& v) {
    v.input("ordered_loops", &loops, "the new order, outermost first; other loops keep their places",
            Field::Variadic);
  }
  void apply(Edit& edit) const;
};

/// Changes the order in which a block lists its iterators, which is the order of the loops that later steps
/// make for it.
struct ReorderBlockIterVar {
  static constexpr PrimitiveInfo kInfo{"ReorderBlockIterVar", "reorder_block_iter_var",
                                       "Permute a block's iterators."};
  BlockRef block;
  std::vector<int64_t> order;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the block");
    v.input("new_order", &order, "for each new position, the iterator's old position");
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
