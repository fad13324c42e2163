#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// The arguments of both directions.
struct BlockMove {
  BlockRef block;
  LoopRef loop;
  bool preserveUnitLoops = false;
  int64_t index = -1;

  void describe(FieldVisitor& v) {
    v.input("block", &block, "the block to move");
    v.input("loop", &loop, "the loop to move it into");
    v.attr("preserve_unit_loops", &preserveUnitLoops, "keep loops of extent 1", Field::Optional);
    v.attr("index", &index, "its place in the loop's body: -1 as late as possible, -2 as early",
           Field::Optional);
  }
};

///     for i: P(i)                      for i_0:
///     for i_0, i_1: C(i_0 * 4 + i_1)  =>   for ax0 in range(4): P(i_0 * 4 + ax0)
///                                          for i_1: C(i_0 * 4 + i_1)
struct ComputeAt : BlockMove {
  static constexpr PrimitiveInfo kInfo{"ComputeAt", "compute_at",
                                       "Move a producer into a loop, to compute what each iteration needs."};
  void apply(Edit& edit) const;
};

/// The mirror image of ComputeAt.
struct ReverseComputeAt : BlockMove {
  static constexpr PrimitiveInfo kInfo{"ReverseComputeAt", "reverse_compute_at",
                                       "Move a consumer into a loop, to use what each iteration produces."};
  void apply(Edit& edit) const;
};

}  // namespace tirc
