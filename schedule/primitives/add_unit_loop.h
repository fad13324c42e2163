#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// B()  =>  for u in range(1): B()
struct AddUnitLoop {
  static constexpr PrimitiveInfo kInfo{"AddUnitLoop", "add_unit_loop",
                                       "Wrap a block or loop in a loop of extent 1."};
  BlockOrLoop target;

  void describe(FieldVisitor& v) { v.input("block_or_loop", &target, "what to wrap"); }
  LoopRef apply(Edit& edit) const;
};

}  // namespace tirc
