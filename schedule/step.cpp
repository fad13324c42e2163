#include "tirc/schedule/step.h"

namespace tirc {

std::vector<Field> collectFields(Callback<void(FieldVisitor&)> describe) {
  struct Collector : FieldVisitor {
    std::vector<Field> fields;
    void visit(const Field& field) override { fields.push_back(field); }
  } collector;
  describe(collector);
  return std::move(collector.fields);
}

}  // namespace tirc
