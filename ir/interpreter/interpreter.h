#pragma once

// The reference interpreter defines what a program means. It shares no simplifier, folder or lowering with
// the compiler, so that a fault in one of those cannot hide itself.

#include <memory>
#include <vector>

#include "tirc/ir/function.h"
#include "tirc/ir/interpreter/array.h"

namespace tirc {

/// Runs a function, scheduled and lowered ones included, on the arguments' memory. Refuses an access out of
/// range, a failed assertion, and a value from unwritten scratch memory that decides an index or a condition,
/// or is left in a parameter.
void interpret(const Function& function, const Arguments& arguments);

/// Scalar expressions that read no memory, prepared for evaluation at many values of their variables.
class Formula {
 public:
  Formula(const std::vector<Var>& variables, const std::vector<Expr>& results);
  ~Formula();

  /// `values` holds an integer for each variable. The answer is valid until the next call.
  const std::vector<Number>& evaluate(const std::vector<int64_t>& values);

 private:
  struct Program;
  std::unique_ptr<Program> program_;
};

}  // namespace tirc
