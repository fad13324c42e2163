#pragma once

// From the arrays and numbers that a caller has to the arguments that a function takes.

#include <string>
#include <utility>
#include <vector>

#include "tirc/ir/function.h"
#include "tirc/ir/interpreter/array.h"

namespace tirc {

/// The names of symbolic sizes or scalar parameters, each with the text of its value.
using Scalars = std::vector<std::pair<std::string, std::string>>;

/// The values of a function's symbolic sizes and integer parameters.
using SizeValues = VarMap<int64_t>;

/// Collects arguments, and works out the symbolic sizes from the arrays' shapes.
class ArgumentBinder {
 public:
  explicit ArgumentBinder(Function function);

  void setScalars(const Scalars& scalars);
  /// Takes those of the values that this function has a variable for.
  void setSizes(const SizeValues& values);
  /// `origin`, such as a file's name, is for messages. The array is copied only if the parameter declares
  /// other strides than it has.
  void setArray(size_t parameter, const Array& array, const std::string& origin = {});
  bool isSet(size_t parameter) const { return static_cast<bool>(values_[parameter]); }
  /// Gives a small odd value to each size and scalar that nothing has decided, and returns those choices.
  Scalars chooseMissingScalars();

  /// Refuses a missing input. An output that was not set starts as zeros.
  Arguments bind();
  /// Inputs that were not set are zeros too.
  Arguments bindBlank();
  /// The shapes, strides and offsets that the parameters need. No buffer has memory, and nothing is copied.
  Arguments forms();

 private:
  std::vector<std::string> scalarNames() const;
  void setScalar(size_t parameter, const Array& value);
  void inferSizes();
  bool solve(const Expr& expr, int64_t value);
  Array formOf(size_t parameter);
  Array checkedForm(size_t parameter);

  Function function_;
  std::vector<Var> sizes_;
  std::vector<Array> values_;
  std::vector<std::string> origins_;
  SizeValues known_;
};

SizeValues sizeValuesOf(const Function& function, const Arguments& arguments);
/// Nothing if the expression has a variable without a value, or reads memory.
std::optional<int64_t> evaluateSize(const Expr& expr, const SizeValues& values);
/// Refuses a shape that has a variable without a value, or a negative extent.
std::vector<int64_t> evaluateShape(const std::vector<Expr>& shape, const SizeValues& values);

}  // namespace tirc
