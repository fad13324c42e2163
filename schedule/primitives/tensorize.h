#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Replaces the body of a block with a tensor intrinsic that is described as computing the same. A loop is
/// blockized first.
struct Tensorize {
  static constexpr PrimitiveInfo kInfo{"Tensorize", "tensorize",
                                       "Replace a tile's loops with a tensor intrinsic."};
  BlockOrLoop target;
  std::string intrinsic;
  bool preserveUnitIters = true;

  void describe(FieldVisitor& v) {
    v.input("block_or_loop", &target, "the tile");
    v.attr("tensor_intrin", &intrinsic, "a built-in intrinsic, or one that the kernel's file declares");
    v.attr("preserve_unit_iters", &preserveUnitIters, "as for blockize", Field::Optional | Field::JsonBool);
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
