#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// for i, j in grid(3, 4): B(i, j)  =>  for i_j_fused in range(12): B(i_j_fused // 4, i_j_fused % 4)
struct Fuse {
  static constexpr PrimitiveInfo kInfo{"Fuse", "fuse", "Replace a nest of loops with one loop."};
  std::vector<LoopRef> loops;
  bool preserveUnitIters = true;

  void describe(FieldVisitor& v) {
    v.input("loops", &loops, "outermost first, each the only child of the one before", Field::Variadic);
    v.attr("preserve_unit_iters", &preserveUnitIters, "keep loops of extent 1 in the bindings",
           Field::Optional);
  }
  LoopRef apply(Edit& edit) const;
};

}  // namespace tirc
