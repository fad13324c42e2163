#pragma once

// Evaluates the part of Python that kernels and schedules are written in: numbers, strings, lists, tuples,
// dicts, comprehensions, lambdas, functions, `for`, `while`, `if`, the common built-ins, and TVMScript's
// expressions (`T.*` calls, and operators under its typing rules). It touches nothing outside itself.

#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tirc/ir/index_map.h"
#include "tirc/ir/text/syntax.h"
#include "tirc/ir/text/value.h"
#include "tirc/ir/traverse.h"

namespace tirc::python {

/// `-D NAME=value`. The value is a Python expression, or else a string.
using Defines = std::vector<std::pair<std::string, std::string>>;

/// Statements, loop iterations and list elements that one evaluator may go through.
inline constexpr int64_t kMaxSteps = 2'000'000;

class Closure;
class Scope;

/// Trees must outlive the evaluator, and functions that it made, or lists and dicts that it changed, must
/// not. An Error that an Object throws without a location is pointed at the call or attribute that led to it.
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

  const std::optional<Error>& firstDeferredError() const { return firstDeferredError_; }

  Value call(const Value& callee, const std::vector<Value>& arguments);
  /// Calls a function on a variable for each of `types`, named after its parameters (`*rest` too). It may
  /// return one index or a sequence, with `AXIS_SEPARATOR` among them. Takes `IndexMap.from_func(f)` too.
  IndexMap toIndexMap(const Value& function, const std::vector<DType>& types);

  /// Counts work against `kMaxSteps`.
  void spend(int64_t steps);
  /// `Value::toItems`, counted.
  std::vector<Value> itemsOf(const Value& value);
  Value attribute(const Value& object, std::string_view name);
  /// A list or dict that is changed may come to hold itself, so it is emptied when the evaluator ends.
  void noteChange(const Value& container);

 protected:
  enum class Flow : uint8_t { Next, Break, Continue, Return };
  using Binder = Callback<void(const Node& target, Value value)>;

  /// Works in another scope, and one level deeper, for as long as it lives.
  class Inside {
   public:
    Inside(Evaluator& evaluator, std::shared_ptr<Scope> scope);
    /// In a new scope within the present one.
    explicit Inside(Evaluator& evaluator);
    ~Inside();

   private:
    Evaluator& evaluator_;
    std::shared_ptr<Scope> outer_;
  };

  virtual Value callSymbol(const Symbol& symbol, const Call& call);
  /// The value of a class, or of a function with decorators.
  virtual Value define(const Node& definition);
  /// Evaluates what is about to be assigned to `target`, which may be null.
  virtual Value evaluateFor(const Node* /*target*/, const Node& value) { return evaluate(value); }
  /// Whether `load` may put off the error that a statement has just thrown.
  virtual bool mayDeferError() const { return true; }
  virtual Value applyBinary(Operator op, const Value& left, const Value& right);

  Value evaluate(const Node& node);
  Value invoke(const Value& callee, const Call& call);
  Flow execute(const Node& statement);
  /// Matches a value to a pattern of tuples and lists, and gives each name or subscript its part.
  void unpack(const Node& target, Value value, Binder bind);
  void assign(const Node& target, Value value);
  /// The element of a list, tuple, string, dict or buffer that `node`, a Subscript of `object`, stands for.
  Value subscript(const Value& object, const Node& node);
  void setItem(const Value& container, const Node& index, Value value);
  /// For an expression that stands in a string or on the command line. `origin` is its name in messages.
  const Node& parseExpression(const std::string& text, std::string origin);
  Value evaluateText(const std::string& text, std::string origin);
  /// Keeps the present scope until the evaluator ends.
  void captureScope();
  Value makeClosure(const Node& function);
  Location locate(Span span) const;
  /// Points an error at `span` unless it has a place already.
  void blame(Error& failure, Span span) const;

  std::shared_ptr<Scope> scope_;

 private:
  friend class Closure;

  Value evaluateKind(const Node& node);
  Value lookUp(std::string_view name);
  Value evaluateCall(const Node& node);
  Value evaluateBinary(const Node& node);
  Value evaluateChain(const Node& node);
  Value evaluateConditional(const Node& node);
  Value evaluateComprehension(const Node& node);
  Value subscriptBuffer(const Buffer& buffer, const Node& node);
  Value slice(const Value& object, const Node& node);
  void addItems(std::span<const Node* const> nodes, std::vector<Value>& items);
  void addEntries(const Node& node, Dict& dict);
  void generate(const Node& comprehension, size_t clause, const Value& result);
  Flow executeKind(const Node& statement);
  Flow executeLoop(const Node& loop);
  void executeAugmented(const Node& statement);
  void import(const Node& alias);
  void defer(const Node& statement, const Error& failure);
  void applyDefine(const std::string& name, const std::string& text);
  Value callClosure(const Closure& closure, const Call& call);

  std::shared_ptr<Scope> globals_;
  /// Scopes that a function holds. They may hold it in turn, so the destructor empties them.
  std::vector<std::shared_ptr<Scope>> captured_;
  std::vector<Value> changed_;
  /// The names that scopes view and no tree owns.
  std::deque<std::string> names_;
  std::deque<Tree> trees_;
  std::optional<Error> firstDeferredError_;
  Value returned_;
  int64_t steps_ = 0;
  int depth_ = 0;
};

/// The number of parameters of a lambda, `def` or `IndexMap.from_func`; nothing if it has `*rest` or is no
/// function.
std::optional<size_t> parameterCount(const Value& function);
bool isFunction(const Value& value);

}  // namespace tirc::python
