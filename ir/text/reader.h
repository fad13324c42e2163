#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tirc/ir/function.h"
#include "tirc/ir/text/evaluator.h"

namespace tirc::python {

/// Statements that govern the rest of their suite, such as bindings, each count as a level.
inline constexpr int kMaxStatementNesting = 2000;

/// What the spellings that differ between releases mean in one file.
struct Conventions {
  Dialect dialect;
  /// Whether `T.alloc_buffer` gives a buffer to the enclosing block, rather than being a statement.
  bool blocksOwnAllocations = true;
};
Conventions detectConventions(const Tree& tree);

/// A function that the file has defined.
class KernelObject : public Object {
 public:
  KernelObject(Function function, std::string className)
      : function(std::move(function)), className(std::move(className)) {}
  std::string describe() const override { return "a kernel"; }

  Function function;
  std::string className;
};

/// What only `for` or `with` can make use of.
class Header : public Object {};

/// Evaluates a file, and turns each `@T.prim_func` that it comes to into IR. Inside a kernel it reads the
/// statements itself, and `T.*` calls such as `T.reads` add to what is being built.
class Reader : public Evaluator {
 public:
  explicit Reader(Conventions conventions) : conventions_(conventions) {}

  /// The kernel that this global name holds, or null.
  const KernelObject* kernelNamed(std::string_view name) const;

  /// KernelObjects in order of definition, without the halves of intrinsics.
  std::vector<Value> kernels;
  std::vector<TensorIntrinsic> intrinsics;
  std::vector<Location> relaxFunctions;

 private:
  using Builder = Value (Reader::*)(std::string_view name, const Call& call);
  struct BuilderEntry {
    std::string_view name;
    Builder builder;
  };
  struct Pending {
    Stmt stmt;
    /// Whether the rest of the suite is to become its body.
    bool isOpen = false;
  };
  struct OpenBlock {
    Block block;
    bool hasReads = false;
    bool hasWrites = false;
    /// The values of `suiteDepth` and `pending.size()` directly inside it.
    int suiteDepth = 0;
    size_t firstPending = 0;
  };
  /// The function being read.
  struct Draft {
    const Node* definition = nullptr;
    /// The definition whose statements are being read: the kernel's or a macro's.
    const Node* body = definition;
    Function function;
    /// The first stands for the implicit root.
    std::vector<OpenBlock> blocks;
    std::vector<Pending> pending;
    size_t firstInSuite = 0;
    int suiteDepth = 0;
    int nesting = 0;
    /// Of loop variables and block iterators.
    VarMap<Range> ranges;
    /// The last block that stood directly in the function, before its regions were inferred.
    Stmt lastTopBlock;
    /// For each name, where the last statement that assigns to it starts. Filled on first use.
    std::unordered_map<std::string_view, uint32_t> lastAssignments;
  };
  /// The names that the call at `call` is assigned to, for what it declares.
  struct NameHint {
    Span call;
    const Node* target = nullptr;
  };

  // reader.cpp
  Value callSymbol(const Symbol& symbol, const Call& call) override;
  Value define(const Node& definition) override;
  bool mayDeferError() const override { return !hasFailed_; }
  Value applyBinary(Operator op, const Value& left, const Value& right) override;
  static std::span<const BuilderEntry> builders();
  Value defineClass(const Node& definition);
  Value defineKernel(const Node& definition, const Node& decorator);
  Value defineMacro(const Node& definition, const Node& decorator);
  bool optionOf(const Node& decorator, std::string_view name, bool fallback);
  Value registerIntrinsic(const Call& call);
  size_t declareSizes(const Node& definition);
  void readSignature(const Node& definition);
  void finishRoot(Stmt body);
  Value setFunctionAttributes(std::string_view name, const Call& call);

  // read_statement.cpp
  void emit(Stmt stmt) { draft_->pending.push_back({std::move(stmt)}); }
  void open(Stmt stmt);
  Stmt closeFrom(size_t first);
  /// Reads what `fill` emits as one statement, in a scope of its own.
  Stmt nested(Callback<void()> fill);
  Stmt readSuite(const Node& suite);
  void readStatements(std::span<const Node* const> statements);
  void readStatement(const Node& statement);
  void readExpression(const Node& statement);
  void readIf(const Node& statement);
  void readAssert(const Node& statement);
  void readWith(const Node& statement);
  Value evaluateFor(const Node* target, const Node& value) override;
  std::string nameFor(const Call& call, std::string_view fallback, size_t position = 0) const;
  void readAssignment(const Node& statement);
  void readAnnotated(const Node& statement);
  void readAugmented(const Node& statement);
  void bindTarget(const Node& target, Value value, NodeId firstNew);
  bool isReassigned(const Node& name);
  Value bindValue(std::string name, const Expr& value, Span span);
  Value declareScalar(std::string name, DType type, const Expr& value, Span span);
  void store(const Value& place, const Value& value, Span span);
  Value storeCall(std::string_view name, const Call& call);
  Value evaluateStatement(std::string_view name, const Call& call);
  Value letStatement(std::string_view name, const Call& call);
  Value attrStatement(std::string_view name, const Call& call);
  Value scalarStatement(std::string_view name, const Call& call);

  // read_loop.cpp
  void readFor(const Node& statement);
  Value loopHeader(std::string_view name, const Call& call);
  Value gridHeader(std::string_view name, const Call& call);
  Value environmentThread(std::string_view name, const Call& call);
  Value launchThread(std::string_view name, const Call& call);

  // read_block.cpp
  bool readBlockPart(const Value& context, const Node& statement);
  void readBlock(std::string name, const Node& statement);
  OpenBlock& blockFor(std::string_view name);
  Expr hoisted(const Expr& expr, size_t firstPending) const;
  Region hoisted(Region region) const;
  Value addIterator(std::string name, IterKind kind, const Range& domain, const Expr& binding, DType type);
  Value blockHeader(std::string_view name, const Call& call);
  Value axis(std::string_view name, const Call& call);
  Value remap(std::string_view name, const Call& call);
  Value predicate(std::string_view name, const Call& call);
  Value regions(std::string_view name, const Call& call);
  Value blockAttributes(std::string_view name, const Call& call);

  // read_buffer.cpp
  struct BufferFields;
  Value declareVariable(std::string_view name, const Call& call);
  Value bufferType(std::string_view name, const Call& call);
  std::optional<Buffer> parameterBuffer(const Value& annotation, const Node& parameter);
  Expr sizeFrom(const Value& value, DType type, bool isStride);
  BufferFields readBufferFields(std::string_view name, const Call& call, std::string_view leading = {});
  Buffer makeBuffer(BufferFields fields, bool isBound, size_t firstPending);
  Buffer bindParameter(const Expr& handle, BufferFields fields);
  Value allocate(const Buffer& buffer);
  Value matchBuffer(std::string_view name, const Call& call);
  Value allocBuffer(std::string_view name, const Call& call);
  Value declBuffer(std::string_view name, const Call& call);
  Value allocateFlat(std::string_view name, const Call& call);

  Conventions conventions_;
  std::optional<Draft> draft_;
  std::vector<NameHint> hints_;
  std::string className_;
  /// Where the latest `for` statement's call starts: there `range` makes a loop, and elsewhere a list.
  uint32_t loopHeader_ = 0;
  /// The latest call whose result, if assigned, is only given a name, as that of `T.meta_var` is.
  Span aliasCall_;
  bool hasFailed_ = false;
};

[[nodiscard]] Error misplaced(std::string_view name, std::string_view place);
Annotations toAnnotations(const Value& value);
/// The name that a pattern gives to the value at `position`.
std::string nameAt(const Node& target, size_t position, std::string_view fallback);
/// Whether a function with this body is given an implicit root block.
bool needsRoot(const Stmt& body);

}  // namespace tirc::python
