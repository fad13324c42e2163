#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

/// for i in range(8): A(i)
/// for j in range(8): B(j)  =>  for i_m in range(8): A(i_m); B(i_m)
struct Merge {
  static constexpr PrimitiveInfo kInfo{"Merge", "merge", "Join sibling nests that have the same extents."};
  std::vector<LoopRef> loops;

  void describe(FieldVisitor& v) {
    v.input("loops", &loops, "the innermost loop to join of each nest, in the order of the new body",
            Field::Variadic);
  }
  LoopRef apply(Edit& edit) const;
};

}  // namespace tirc
