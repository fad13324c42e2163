#pragma once

#include "tirc/schedule/primitive.h"

namespace tirc {

struct Annotate {
  static constexpr PrimitiveInfo kInfo{"Annotate", "annotate",
                                       "Add an annotation, unless its key is there already."};
  BlockOrLoop target;
  std::string key;
  AnnotationArg value;

  void describe(FieldVisitor& v) {
    v.input("block_or_loop", &target, "what to annotate");
    v.attr("ann_key", &key, "the key");
    v.input("ann_val", &value, "a number, a string, or a list or dict of those");
  }
  void apply(Edit& edit) const;
};

struct Unannotate {
  static constexpr PrimitiveInfo kInfo{"Unannotate", "unannotate", "Remove an annotation."};
  BlockOrLoop target;
  std::string key;

  void describe(FieldVisitor& v) {
    v.input("block_or_loop", &target, "what carries the annotation");
    v.attr("ann_key", &key, "the key");
  }
  void apply(Edit& edit) const;
};

}  // namespace tirc
