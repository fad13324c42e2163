#pragma once

// The values that Python text evaluates to.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tirc/ir/annotation.h"
#include "tirc/ir/expr.h"

namespace tirc::python {

struct Value;
struct Call;

/// A list or a tuple. Copies of a Value share it, as in Python.
struct Sequence {
  std::vector<Value> items;
  bool isTuple = false;

  ~Sequence();
};

/// In order of insertion.
struct Dict {
  std::vector<Value> keys;
  std::vector<Value> values;

  ~Dict();
  Value* find(const Value& key);
  void set(Value key, Value value);
};

/// A built-in, or a dotted name in a library, under one spelling whatever the import: TVM's `tir`, `tirx`,
/// `s_tir` and `te` modules and TVMScript's are all `T`, as in "T.IndexMap.AXIS_SEPARATOR".
struct Symbol {
  std::string path;
};

/// Any other kind of value: functions, and whatever the evaluator's user adds.
class Object {
 public:
  virtual ~Object() = default;

  /// For messages, with its article: "a loop".
  virtual std::string describe() const = 0;
  /// Nothing if there is no such attribute, in which case the nearest of `attributeNames` is suggested.
  virtual std::optional<Value> attribute(std::string_view name) const;
  virtual std::vector<std::string> attributeNames() const { return {}; }
  /// Refuses by default.
  virtual Value call(const Call& call) const;
  /// What stands for the object in arithmetic and wherever a number is needed, if anything does.
  virtual std::optional<Value> asOperand() const;
  virtual bool equals(const Object& other) const { return this == &other; }
};

/// The conversions throw an Error without a location; the evaluator points it at the expression in hand.
struct Value {
  std::variant<std::monostate, bool, int64_t, double, std::string, Expr, Buffer, Symbol,
               std::shared_ptr<Sequence>, std::shared_ptr<Dict>, std::shared_ptr<const Object>>
      data;

  bool isNone() const { return data.index() == 0; }
  /// For bool, int64_t, double, std::string, Expr, Buffer and Symbol.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&data);
  }
  Sequence* sequence() const;
  Dict* dict() const;
  template <class T = Object>
  const T* object() const {
    const auto* held = as<std::shared_ptr<const Object>>();
    return held ? dynamic_cast<const T*>(held->get()) : nullptr;
  }
  bool isSymbol(std::string_view path) const;
  /// What `Object::asOperand` gives, or else this value.
  Value operand() const;
  /// The value of an integer, a bool or an integer constant such as `T.int64(4)`.
  std::optional<int64_t> integer() const;

  /// For messages, with its article: "a string".
  std::string describe() const;
  /// Python's `str`.
  std::string str() const;

  bool toBool() const;
  int64_t toInteger() const;
  double toDouble() const;
  const std::string& toString() const;
  /// A bare integer is int32 if it fits, and a bare float is float32.
  Expr toExpr() const;
  /// From "float32" or `T.float32`.
  DType toType() const;
  AttrValue toAttribute() const;
  /// What a `for` over the value would give.
  std::vector<Value> toItems() const;
};

Value makeList(std::vector<Value> items);
Value makeTuple(std::vector<Value> items);
template <class T, class... Args>
Value makeObject(Args&&... args) {
  return {std::shared_ptr<const Object>(std::make_shared<T>(std::forward<Args>(args)...))};
}

/// A function written in C++. `name` is for messages.
Value makeFunction(std::string name, std::function<Value(const Call&)> body);

/// Python's `==`, with expressions compared by structure.
bool equal(const Value& a, const Value& b);

/// `X[i, 0:4]`. It has the attributes `buffer` and `region`, and is a vector load where a number is needed.
class RegionObject : public Object {
 public:
  explicit RegionObject(Region region, Span span = {}) : region(std::move(region)), span(span) {}
  std::string describe() const override { return "a buffer region"; }
  std::optional<Value> attribute(std::string_view name) const override;
  std::optional<Value> asOperand() const override;

  Region region;
  Span span;
};

struct Argument {
  /// Empty for a positional argument.
  std::string keyword;
  Value value;
  Span span;
};

class Evaluator;

/// A call's arguments, with `*` and `**` spread. Positional ones come first.
struct Call {
  Evaluator& evaluator;
  std::vector<Argument> arguments;
  Location location;

  /// Matches the arguments to `names` as Python does; the first `required` must be given, and any other that
  /// is not is null. `callee` is for messages.
  std::vector<const Argument*> bind(std::string_view callee, const std::vector<std::string_view>& names,
                                    size_t required) const;
  /// The argument with this keyword, or null.
  const Value* keyword(std::string_view name) const;
  size_t positionalCount() const;
};

}  // namespace tirc::python
