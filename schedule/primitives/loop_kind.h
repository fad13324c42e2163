#pragma once

// Steps that change how a loop runs, and nothing else.

#include "tirc/schedule/primitive.h"

namespace tirc {

struct Parallel {
  static constexpr PrimitiveInfo kInfo{"Parallel", "parallel", "Run a loop's iterations on several threads."};
  LoopRef loop;

  void describe(FieldVisitor& v) { v.input("loop", &loop, "a loop whose iterations are independent"); }
  void apply(Edit& edit) const;
};

struct Vectorize {
  static constexpr PrimitiveInfo kInfo{"Vectorize", "vectorize",
                                       "Run a loop's iterations in the lanes of vectors."};
  LoopRef loop;

  void describe(FieldVisitor& v) {
    v.input("loop", &loop, "a loop whose iterations are independent, or meet only in a reduction");
  }
  void apply(Edit& edit) const;
};

struct Unroll {
  static constexpr PrimitiveInfo kInfo{"Unroll", "unroll",
                                       "Replace a loop with copies of its body when it is lowered."};
  LoopRef loop;

  void describe(FieldVisitor& v) { v.input("loop", &loop, "any loop"); }
  void apply(Edit& edit) const;
};

struct Bind {
  static constexpr PrimitiveInfo kInfo{"Bind", "bind",
                                       "Bind a loop to a GPU thread axis; it runs as a plain loop."};
  LoopRef loop;
  std::string threadAxis;

  void describe(FieldVisitor& v) {
    v.input("loop", &loop,
            "a loop whose iterations are independent, or meet only in a reduction on threadIdx");
    v.attr("thread_axis", &threadAxis, "such as \"blockIdx.x\" or \"threadIdx.y\"");
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
