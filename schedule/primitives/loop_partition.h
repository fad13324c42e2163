#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// for i in range(10): B(i)  =>  for i0 in range(4): B_i0(i0)
///                               for i1 in range(4, 10): B_i1(i1)
struct LoopPartition {
  static constexpr PrimitiveInfo kInfo{"LoopPartition", "loop_partition",
                                       "Cut a loop into consecutive loops."};
  LoopRef loop;
  std::vector<IntArg> factors;
  bool preserveUnitIters = true;

  void describe(FieldVisitor& v) {
    v.input("loop", &loop, "the loop to cut");
    v.input("factors", &factors, "the pieces' lengths; the rest goes to a None, or to one more piece",
            Field::Spread);
    v.attr("preserve_unit_iters", &preserveUnitIters, "keep loops of extent 1 in the bindings",
           Field::Optional);
  }
  std::vector<LoopRef> apply(Edit& edit) const;
};

}  // namespace tirc
