#pragma once

// What the evaluator's operators, built-ins and `T.*` names do.

#include <optional>
#include <string>
#include <vector>

#include "tirc/ir/text/evaluator.h"

namespace tirc::python {

inline constexpr uint32_t kMaxExpressionNodes = 1'000'000;
inline constexpr int kMaxLanes = 16384;

/// "cannot-evaluate", for Python that tirc leaves out.
[[nodiscard]] Error notEvaluated(std::string_view what);
/// "expected {what}, but this is {value}"
[[nodiscard]] Error expected(std::string_view what, const Value& value);

// operators.cpp
Value applyOperator(Evaluator& evaluator, Operator op, const Value& left, const Value& right);
Value applyOperator(Operator op, const Value& operand);
/// Refuses an expression that is too deep or too large to walk.
void checkSize(const Expr& expr);
/// As a store converts. A bare number goes straight to the type, without passing through 32 bits.
Expr convert(const Value& value, DType type);
/// The operands in their common type. With `numbersAdapt`, a bare number takes the other's type if it fits.
std::pair<Expr, Expr> promote(const Value& left, const Value& right, bool numbersAdapt = false);
/// Checks and promotes the operands of an arithmetic, comparison, logical or bitwise operator.
Expr makeBinary(Op op, const Value& left, const Value& right, bool folds = true);
Expr makeChoice(Op op, const Value& condition, const Value& then, const Value& otherwise);
Expr toCondition(const Value& value);
/// An integer expression: an index, an extent or a bound.
Expr toIndex(const Value& value);
/// One index, or a list or tuple of them.
std::vector<Expr> toIndices(const Value& value);

// builtins.cpp
bool isBuiltin(std::string_view name);
Value callBuiltin(std::string_view name, const Call& call);
/// A method of a list, tuple, dict or string.
std::optional<Value> methodOf(const Value& self, std::string_view name);
/// Python's `format`, for integers, floats and strings.
std::string formatValue(const Value& value, std::string_view specification);
/// The position that `index`, which may count from the end, has in a sequence.
size_t positionIn(size_t size, int64_t index);

// symbols.cpp
/// What a name means when the file neither imports nor assigns it.
std::optional<Value> defaultMeaning(std::string_view name);
/// `object.name`, under its one spelling.
Value memberOf(const Symbol& object, std::string_view name);
Value symbolAt(std::string_view dottedPath);

// script_calls.cpp
/// `T.name(...)`, for the names that give an expression. `otherNames` join the suggestions for a near miss.
Value callScriptFunction(std::string_view name, const Call& call,
                         Callback<std::vector<std::string>()> otherNames);
/// The type of a call that tirc does not know, when no `dtype=` gives it.
DType unknownCallType(std::string_view name, const std::vector<Expr>& operands);
/// TVM refuses a shuffle with more lanes than its operands have, so in text these zeros follow them. Null if
/// none are needed.
Expr shufflePadding(std::span<const Expr> vectors, DType result);
std::optional<Value> attributeOf(const Expr& expr, std::string_view name);

// buffer_access.cpp
std::optional<Value> attributeOf(const Buffer& buffer, std::string_view name);
/// Checks the indices' number and types, and the mask's.
Expr makeLoad(const Buffer& buffer, std::vector<Expr> indices, const Expr& mask = {}, Span span = {});
/// From `X[i, 0:4]`, `X[i, j]` or `X`.
Region toRegion(const Value& value);
/// `end - begin`, a constant wherever it can be shown to be one.
Expr extentBetween(const Expr& begin, const Expr& end);
/// [begin, end), in the wider of their types.
Range rangeBetween(const Value& begin, const Value& end);
/// Makes a scalar last index the first of `lanes` consecutive ones.
void widenLastIndex(std::vector<Expr>& indices, int lanes);
Expr makeRamp(const Expr& base, const Expr& stride, int64_t lanes);
int checkedLanes(int64_t lanes);

/// `IndexMap.from_func(function, ndim=, inverse_index_map=)`
class IndexMapObject : public Object {
 public:
  explicit IndexMapObject(const Call& call);
  std::string describe() const override { return "an index map"; }

  Value function;
  Value inverse;
};

}  // namespace tirc::python
