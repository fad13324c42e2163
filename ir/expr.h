#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tirc/ir/diagnostic.h"
#include "tirc/ir/dtype.h"
#include "tirc/ir/filter.h"
#include "tirc/ir/op.h"

namespace tirc {

/// Names a variable, buffer, loop or block. Ids grow with time, so their order is the same in every run.
using NodeId = uint64_t;
NodeId freshId();

enum class ExprKind : uint8_t { IntImm, FloatImm, StringImm, Var, Load, BufferData, Call };

struct ExprNode;

/// A shared, immutable expression, or null. `same` compares identity and `equal` structure.
class Expr {
 public:
  Expr() = default;
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  explicit operator bool() const { return node_ != nullptr; }
  const ExprNode* get() const { return node_.get(); }
  bool same(const Expr& other) const { return node_ == other.node_; }

  ExprKind kind() const;
  DType type() const;
  Op op() const;
  size_t hash() const;
  /// Every direct subexpression: a call's arguments, or a load's indices and then its mask.
  const std::vector<Expr>& operands() const;
  const Expr& operator[](size_t index) const { return operands()[index]; }

  template <class Node>
  const Node* as() const {
    return node_ && kind() == Node::kKind ? static_cast<const Node*>(get()) : nullptr;
  }
  /// The value of a scalar integer or bool constant.
  std::optional<int64_t> constant() const;
  bool is(int64_t value) const { return constant() == value; }

 private:
  std::shared_ptr<const ExprNode> node_;
};

/// A variable is its node: two with one name are different variables.
class Var : public Expr {
 public:
  Var() = default;
  Var(std::string name, DType type);
  /// `expr` must be a variable.
  static Var from(const Expr& expr);

  const std::string& name() const;
  NodeId id() const;
  friend bool operator==(const Var& a, const Var& b) { return a.same(b); }
};

struct BufferNode {
  std::string name;
  DType type;
  std::vector<Expr> shape;
  /// In elements; empty means dense and row-major.
  std::vector<Expr> strides;
  /// Null means zero.
  Expr elemOffset;
  std::string scope = "global";
  /// In bytes; 0 is the default.
  int alignment = 0;
  int offsetFactor = 0;
  std::vector<int> axisSeparators;
  Span span;
  /// Set by Buffer's constructor.
  NodeId id = 0;
};

/// A buffer is its node. To change one, copy `*buffer`, make a new Buffer of it and replace the uses.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(BufferNode fields);

  explicit operator bool() const { return node_ != nullptr; }
  const BufferNode& operator*() const { return *node_; }
  const BufferNode* operator->() const { return node_.get(); }
  size_t rank() const { return node_->shape.size(); }
  friend bool operator==(const Buffer&, const Buffer&) = default;

 private:
  std::shared_ptr<const BufferNode> node_;
};

struct ExprNode {
  ExprKind kind{};
  Op op = Op::None;
  /// The levels and the nodes of the tree from here down, counting a shared node each time. Both saturate.
  uint16_t height = 1;
  uint32_t size = 1;
  DType type;
  size_t hash = 0;
  /// What the tree from here down mentions.
  Filter variables;
  Filter buffers;
  bool readsMemory = false;
  std::vector<Expr> operands;
};

/// An integer or bool, already wrapped into its type.
struct IntImm : ExprNode {
  static constexpr ExprKind kKind = ExprKind::IntImm;
  int64_t value = 0;
};

/// A float, already rounded to its type.
struct FloatImm : ExprNode {
  static constexpr ExprKind kKind = ExprKind::FloatImm;
  double value = 0;
};

struct StringImm : ExprNode {
  static constexpr ExprKind kKind = ExprKind::StringImm;
  std::string value;
};

struct VarNode : ExprNode {
  static constexpr ExprKind kKind = ExprKind::Var;
  std::string name;
  NodeId id = 0;
};

/// Only the last index may be a vector. Lanes that the mask turns off touch no memory and give zero.
struct Load : ExprNode {
  static constexpr ExprKind kKind = ExprKind::Load;
  Buffer buffer;
  Span span;

  std::vector<Expr> indices() const;
  /// Null when every lane is read.
  Expr mask() const;
};

/// `X.data`: a pointer through which any element of the buffer may be read or written.
struct BufferData : ExprNode {
  static constexpr ExprKind kKind = ExprKind::BufferData;
  Buffer buffer;
};

struct Call : ExprNode {
  static constexpr ExprKind kKind = ExprKind::Call;
  /// For Op::Unknown.
  std::string name;
  /// For Op::Shuffle.
  std::vector<int> selection;
};

inline ExprKind Expr::kind() const { return node_->kind; }
inline DType Expr::type() const { return node_->type; }
inline Op Expr::op() const { return node_->op; }
inline size_t Expr::hash() const { return node_->hash; }
inline const std::vector<Expr>& Expr::operands() const { return node_->operands; }
inline const std::string& Var::name() const { return static_cast<const VarNode*>(get())->name; }
inline NodeId Var::id() const { return static_cast<const VarNode*>(get())->id; }
inline std::optional<int64_t> Expr::constant() const {
  const auto* imm = as<IntImm>();
  return imm ? std::optional(imm->value) : std::nullopt;
}

// These build exactly the node that is asked for. build.h has the operators that promote and fold.
Expr intImm(int64_t value, DType type = kInt32);
Expr boolImm(bool value);
Expr floatImm(double value, DType type = kFloat32);
Expr stringImm(std::string value);
Expr load(Buffer buffer, std::vector<Expr> indices, Expr mask = {}, Span span = {});
Expr bufferData(Buffer buffer);
Expr call(Op op, DType type, std::vector<Expr> operands);
Expr unknownCall(std::string name, DType type, std::vector<Expr> operands);
Expr shuffle(std::vector<Expr> vectors, std::vector<int> selection);
/// The same node over other operands of the same types.
Expr withOperands(const Expr& expr, std::vector<Expr> operands);

/// Same structure over the same variables and buffers. Null equals null.
bool equal(const Expr& a, const Expr& b);
bool equal(const std::vector<Expr>& a, const std::vector<Expr>& b);

/// The half-open range [min, min + extent).
struct Range {
  Expr min;
  Expr extent;
};

struct Region {
  Buffer buffer;
  std::vector<Range> ranges;
};

struct ExprHash {
  size_t operator()(const Expr& expr) const { return expr.hash(); }
};
struct ExprEqual {
  bool operator()(const Expr& a, const Expr& b) const { return equal(a, b); }
};
struct BufferHash {
  size_t operator()(const Buffer& buffer) const { return buffer->id; }
};

// For look-up only: their order of iteration differs between runs and must never reach the output.
template <class Value>
using VarMap = std::unordered_map<Var, Value, ExprHash>;
template <class Value>
using ExprMap = std::unordered_map<Expr, Value, ExprHash, ExprEqual>;
template <class Value>
using BufferMap = std::unordered_map<Buffer, Value, BufferHash>;

}  // namespace tirc
