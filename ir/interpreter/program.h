#pragma once

// A function as a tree of closures, in which variables and buffers have become addresses.

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "tirc/ir/function.h"
#include "tirc/ir/interpreter/memory.h"

namespace tirc::interpreter {

/// An expression gives one lane at a time, so vectors of any length need no storage. A statement gives
/// nothing.
class Node {
 public:
  virtual ~Node() = default;
  virtual Value operator()(int lane = 0) const = 0;
};

enum class Pass : uint8_t {
  /// Runs everything.
  Whole,
  /// Runs consumers before producers, on wrong values, only to mark what they need.
  Survey,
  /// Runs the loop iterations that write needed elements.
  Sample,
};

class Program {
 public:
  Program(const Function& function, bool tracksTolerances);
  /// With no body, for evaluating expressions of these variables.
  explicit Program(const std::vector<Var>& variables);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// Returns false if it stopped at the limit, or if a sample turned out to need more than was marked.
  bool run(const Arguments& arguments, Pass pass = Pass::Whole, int64_t stepLimit = INT64_MAX);
  /// A measure of the work done in all runs so far.
  int64_t steps() const { return steps_; }
  /// The most terms that one float sum has had, in units of those at which its tolerance equals a term.
  double longestSum() const { return longestSum_; }
  Memory& memoryOf(const Buffer& buffer) const { return *views_.at(buffer)->memory; }
  /// From now on a sample needs nothing.
  void clearNeeds(const Arguments& arguments);

  const Node& compile(const Expr& expr);
  Value* slotOf(const Var& var) const { return variables_.at(var).slot; }
  /// Must come between two evaluations of an expression.
  void step() { ++steps_; }

 private:
  struct Variable {
    Value* slot = nullptr;
    /// The number of loops from the outermost through the first at the start of whose body it is known.
    size_t level = 0;
    /// The binding of a block iterator or of a `let`.
    Expr definition;
    bool isIterator = false;
  };

  /// The element that a load or store names.
  struct Access {
    Buffer buffer;
    const View* view = nullptr;
    std::vector<const Node*> indices;
    const Node* mask = nullptr;
    Span span;
  };

  /// The indices of one store that are known at the start of a loop's body.
  struct Demand {
    const Memory* memory = nullptr;
    std::vector<std::pair<size_t, const Node*>> indices;
  };

  struct Loop {
    /// An iteration is needed if any of these stores is.
    std::vector<Demand> demands;
    bool fixesAnIndex = false;
    bool alwaysNeeded = false;
  };

  template <class Body>
  const Node& closure(Body body) {
    struct Closure final : Node {
      explicit Closure(Body body) : body(std::move(body)) {}
      Value operator()(int lane) const override { return body(lane); }
      Body body;
    };
    return *nodes_.emplace_back(std::make_unique<Closure>(std::move(body)));
  }

  // expressions.cpp
  std::vector<const Node*> compile(const std::vector<Expr>& exprs);
  const Node& compileCall(const Expr& expr);
  const Node& compileOperation(Op op, DType type, const std::vector<Expr>& operands);
  const Node& compileChoice(const Expr& expr);
  const Node& compileLet(const Expr& expr);
  const Node& compileShuffle(const Expr& expr);
  const Node& compileReinterpret(const Expr& expr);
  const Node& compileReduction(Op op, const Expr& vector, int lanes);
  const Node& compileForeignCall(const Expr& expr);
  Value* declare(const Var& var, const Expr& definition = {}, bool isIterator = false);

  // accesses.cpp
  Access compileAccess(const Buffer& buffer, const std::vector<Expr>& indices, const Expr& mask, Span span);
  const Node& compileLoad(const Load& load);
  const Node& compileStore(const Store& store);
  const Node& compileSum(const Expr& expr, const Store& store, Sum* sum);
  bool accumulates(const Expr& expr, const Store& store, Op op, int depth = 0) const;
  int64_t locate(const Access& access, int lane, double& tolerance, bool marksNeed);
  int64_t refuseAccess(const Access& access, int lane) const;
  std::string elementText(const Access& access, int lane) const;
  double markUnwritten(const Access& access, int lane);
  void requireWritten(double tolerance, Span use, std::string_view purpose) const;
  void noteOutput(const Access& access, int64_t place, Value value);
  void recordDemand(const Store& store);
  size_t levelOf(const Expr& expr) const;
  static bool isNeeded(const Loop& loop);

  // statements.cpp
  const Node& compile(const Stmt& stmt);
  const Node& compileSequence(const Seq& sequence);
  const Node& compileLoop(const For& loop);
  const Node& compileBlock(const Block& block);
  const Node& compileBinding(const Var& var, const Expr& value, bool isIterator);
  const Node& compileAllocation(const Buffer& buffer);
  const Node& compileView(const Buffer& buffer, Memory* memory, bool allocates);
  const Node& compileMatch(const MatchBuffer& match);
  const Node& compileControl(const Expr& expr, Span span, const std::vector<Stmt>& governed);
  View& declare(const Buffer& buffer, Memory* memory);

  /// Whether values may be wrong for now, so that no fault can be trusted.
  bool isGuessing() const { return pass_ == Pass::Survey || needsGrew_; }

  struct Stop {};

  Function function_;
  bool tracksTolerances_ = false;
  const Node* body_ = nullptr;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::deque<std::vector<Value>> slots_;
  std::deque<Memory> memories_;
  std::deque<View> viewStorage_;
  std::deque<Sum> sums_;

  // While compiling.
  VarMap<Variable> variables_;
  BufferMap<View*> views_;
  std::vector<Loop> loops_;
  /// The number of loops around each allocation.
  BufferMap<size_t> allocationDepths_;
  bool inlinesIterators_ = false;

  // While running.
  Pass pass_ = Pass::Whole;
  bool needsGrew_ = false;
  int64_t steps_ = 0;
  int64_t stepLimit_ = 0;
  double longestSum_ = 0;
  struct UnwrittenRead {
    const Access* access;
    std::string element;
  };
  /// The first such read by each load.
  std::vector<UnwrittenRead> unwrittenReads_;
  struct UnwrittenOutput {
    double tolerance;
    Span store;
  };
  /// The places in parameters that hold the result of such a read, by the parameter's id and the place.
  std::map<std::pair<NodeId, int64_t>, UnwrittenOutput> unwrittenOutputs_;
};

}  // namespace tirc::interpreter
