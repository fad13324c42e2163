#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// Folds the block that consumes a reduction into it. An addend moves into the init; any other epilogue runs
/// after the last term, so it sees the finished result.
///
///   C: init C[i] = 0                          C: init D[i] = Bias[i]
///      C[i] += A[i, k]                =>         D[i] += A[i, k]
///   D: D[i] = C[i] + Bias[i]
struct FuseReductionEpilogue {
  static constexpr PrimitiveInfo kInfo{"FuseReductionEpilogue", "fuse_reduction_epilogue",
                                       "Fold a reduction's consumer into the reduction."};
  BlockRef reduction;
  BlockRef epilogue;

  void describe(FieldVisitor& v) {
    v.input("reduction_block", &reduction, "the reduction, which keeps its name");
    v.input("epilogue_block", &epilogue,
            "a block that is one store, computed from one element of the result");
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
