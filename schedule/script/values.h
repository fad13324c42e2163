#pragma once

// A step's arguments and results as Python values. Scripts, both forms of trace and the help text all go
// through these, so that each kind of field is converted once in each direction.

#include "tirc/ir/text/evaluator.h"
#include "tirc/schedule/schedule.h"

namespace tirc {

/// A block, a loop or a sampled integer.
class HandleObject : public python::Object {
 public:
  explicit HandleObject(Output handle) : handle(std::move(handle)) {}
  std::string describe() const override;
  std::optional<python::Value> asOperand() const override;
  bool equals(const Object& other) const override;

  Output handle;
};

/// An index map that is already built.
class MapObject : public python::Object {
 public:
  explicit MapObject(IndexMap map) : map(std::move(map)) {}
  std::string describe() const override { return "an index map"; }

  IndexMap map;
};

/// The trace variable's name, such as `l3`, or `_` for a factor that is left to be inferred.
std::string variableName(const Output& output);

python::Value toValue(const Output& output);
python::Value toValue(const Field& field);
python::Value toValue(const Annotations& annotations);

/// Sets a step's fields, which must be assigned in their order.
class FieldAssigner {
 public:
  /// `evaluator` calls the lambdas, and may be null if there are none.
  FieldAssigner(const Schedule& schedule, const std::vector<Field>& fields, python::Evaluator* evaluator)
      : schedule_(schedule), fields_(fields), evaluator_(evaluator) {}

  /// None leaves an optional field at its default.
  void assign(const Field& field, const python::Value& value) const;

 private:
  std::vector<DType> mappedTypes() const;
  IndexMap callOnIndices(const python::Value& function, std::vector<DType> types) const;
  IndexMap toMap(const Field& field, const python::Value& value) const;
  IndexMap toRanges(const python::Value& function) const;
  PadValue toPadValue(const Field& field, const python::Value& value) const;

  const Schedule& schedule_;
  const std::vector<Field>& fields_;
  python::Evaluator* evaluator_;
};

}  // namespace tirc
