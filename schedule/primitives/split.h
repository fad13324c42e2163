#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// for i in range(10): B(i)  =>  for i_0, i_1 in grid(3, 4): B(i_0 * 4 + i_1) where i_0 * 4 + i_1 < 10
struct Split {
  static constexpr PrimitiveInfo kInfo{"Split", "split", "Replace a loop with a nest of shorter loops."};
  LoopRef loop;
  std::vector<IntArg> factors;
  bool preserveUnitIters = true;
  bool disablePredication = false;

  void describe(FieldVisitor& v) {
    v.input("loop", &loop, "the loop to replace");
    v.input("factors", &factors, "extents, outermost first; one may be None", Field::Spread);
    v.attr("preserve_unit_iters", &preserveUnitIters, "keep loops of extent 1 in the bindings",
           Field::Optional);
    v.attr("disable_predication", &disablePredication, "promise that the factors divide the extent",
           Field::Optional);
  }
  std::vector<LoopRef> apply(Edit& edit) const;
};

}  // namespace tirc
