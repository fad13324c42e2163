#pragma once

// Evaluates the part of Python that kernels and schedules are written in: numbers, strings, lists, tuples,
// dicts, comprehensions, lambdas, functions, `for`, `while`, `if`, the common built-ins, and TVMScript's
// expressions (`T.*` calls, and operators under its typing rules). It touches nothing outside itself.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tirc/ir/index_map.h"
#include "tirc/ir/text/syntax.h"
#include "tirc/ir/text/value.h"

namespace tirc::python {

/// `-D NAME=value`. The value is a Python expression, or else a string.
using Defines = std::vector<std::pair<std::string, std::string>>;

/// Statements, loop iterations and list elements that one evaluator may go through.
inline constexpr int64_t kMaxSteps = 10'000'000;

class Scope;

/// Trees must outlive the evaluator, and functions that it made must not. An Error that an Object throws
/// without a location is pointed at the call or attribute that led to it.
class Evaluator {
 public:
  Evaluator();
  virtual ~Evaluator();
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  void setGlobal(std::string_view name, Value value);
  std::optional<Value> global(std::string_view name) const;

  /// Runs every statement of a script.
  void run(const Tree& tree);
  /// Runs the top level of a file for its definitions. A statement that cannot be evaluated is an error only
  /// when a name that it would have bound is used, so kernels may stand among any other code.
  void load(const Tree& tree, const Defines& defines = {});

  Value call(const Value& callee, const std::vector<Value>& arguments);
  /// Calls a function on a variable for each of `types`, named after its parameters (`*rest` too). It may
  /// return one index or a sequence, with `AXIS_SEPARATOR` among them. Takes `IndexMap.from_func(f)` too.
  IndexMap toIndexMap(const Value& function, const std::vector<DType>& types);
};

/// The number of parameters of a lambda, `def` or `IndexMap.from_func`; nothing if it has `*rest` or is no
/// function.
std::optional<size_t> parameterCount(const Value& function);
bool isFunction(const Value& value);

}  // namespace tirc::python
