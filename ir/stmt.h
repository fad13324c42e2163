#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tirc/ir/annotation.h"
#include "tirc/ir/expr.h"

namespace tirc {

#define TIRC_STMT_KINDS(X) \
  X(Seq)                   \
  X(For) X(Block) X(Store) X(If) X(Let) X(While) X(Assert) X(Evaluate) X(Allocate) X(DeclBuffer) X(Attr)

enum class StmtKind : uint8_t {
#define TIRC_STMT(Node) Node,
  TIRC_STMT_KINDS(TIRC_STMT)
#undef TIRC_STMT
};

#define TIRC_STMT(Node) struct Node;
TIRC_STMT_KINDS(TIRC_STMT)
#undef TIRC_STMT

/// What a statement and everything beneath it hold, worked out once when it is made. A search passes over the
/// statements that lack what it seeks, so its cost follows the part of the program that it concerns.
struct Summary {
  StmtKind kind{};
  /// Whether there is a parallel or vectorized loop.
  bool hasConcurrentLoop = false;
  /// The statement's own.
  NodeId id = 0;
  /// Of loops and blocks.
  Filter ids;
  /// The names of blocks, and the keys of their annotations.
  Filter names;
  /// Those that are used, declared, or listed by a block. A use of a view does not mention its source.
  Filter buffers;
};

/// A shared, immutable statement, or null. Nodes are plain structs that convert to a Stmt, so a rewrite is
/// `For copy = loop; copy.body = body; return copy;`, and the copy keeps the loop's id.
class Stmt {
 public:
  Stmt() = default;
#define TIRC_STMT(Node) Stmt(Node node);
  TIRC_STMT_KINDS(TIRC_STMT)
#undef TIRC_STMT

  explicit operator bool() const { return node_ != nullptr; }
  bool same(const Stmt& other) const { return node_ == other.node_; }
  StmtKind kind() const { return node_ ? node_->kind : StmtKind::Seq; }
  /// The id of a loop or block, and 0 for anything else.
  NodeId id() const { return node_ ? node_->id : 0; }
  Span span() const;

  const Summary& summary() const { return *node_; }
  /// These are never false by mistake.
  bool mayHold(NodeId loopOrBlock) const { return node_ && node_->ids.mayHold(Filter(loopOrBlock)); }
  bool mayMention(const Buffer& buffer) const { return node_ && node_->buffers.mayHold(Filter(buffer->id)); }

  template <class Node>
  const Node* as() const {
    return node_ && node_->kind == Node::kKind ? &static_cast<const Summarised<Node>&>(*node_).node : nullptr;
  }
  /// The statement must be a `Node`.
  template <class Node>
  const Node& to() const {
    TIRC_CHECK(as<Node>());
    return *as<Node>();
  }

 private:
  template <class Node>
  struct Summarised : Summary {
    explicit Summarised(Node&& fields) : node(std::move(fields)) {}
    Node node;
  };

  template <class Node>
  void adopt(Node& node);

  std::shared_ptr<const Summary> node_;
};

/// Made by `sequence`, so it holds no other Seq and never exactly one statement. Empty, it is the no-op.
struct Seq {
  static constexpr StmtKind kKind = StmtKind::Seq;
  std::vector<Stmt> stmts;
};

enum class LoopKind : uint8_t { Serial, Parallel, Vectorized, Unrolled, ThreadBinding };

/// `min` and `extent` have the variable's type. A negative extent runs no iteration.
struct For {
  static constexpr StmtKind kKind = StmtKind::For;
  Var var;
  Expr min;
  Expr extent;
  Stmt body;
  LoopKind loopKind = LoopKind::Serial;
  /// For LoopKind::ThreadBinding, such as "threadIdx.x".
  std::string thread;
  Annotations annotations;
  Span span;
  NodeId id = freshId();

  Range range() const { return {min, extent}; }
  bool isConcurrent() const { return loopKind == LoopKind::Parallel || loopKind == LoopKind::Vectorized; }
};

enum class IterKind : uint8_t { Spatial, Reduce, Scan, Opaque };

/// A block iterator. Its value is `binding`, an expression of the variable's type over the enclosing loops.
struct BlockIter {
  Var var;
  IterKind kind = IterKind::Spatial;
  Range domain;
  Expr binding;
};

/// `view = T.match_buffer(source)`. The view may drop leading dimensions of extent 1. A variable that first
/// appears in the view's shape, strides or offset is bound from the source.
struct MatchBuffer {
  Buffer view;
  Region source;
};

/// Iterator kinds, domains, `reads` and `writes` are claims and never evidence. The one place where they
/// carry meaning is `init`, which runs when every Reduce iterator is at its domain's `min`.
struct Block {
  static constexpr StmtKind kKind = StmtKind::Block;
  std::string name;
  std::vector<BlockIter> iters;
  /// `T.where`, over the enclosing loops; null when there is none.
  Expr predicate;
  std::vector<Region> reads;
  std::vector<Region> writes;
  std::vector<Buffer> allocations;
  std::vector<MatchBuffer> matches;
  Annotations annotations;
  /// Null when there is none.
  Stmt init;
  Stmt body;
  Span span;
  NodeId id = freshId();
};

/// Only the last index may be a vector. The value has the buffer's type times the index's lanes.
struct Store {
  static constexpr StmtKind kKind = StmtKind::Store;
  Buffer buffer;
  std::vector<Expr> indices;
  Expr value;
  /// Null when every lane is written.
  Expr mask;
  Span span;
};

struct If {
  static constexpr StmtKind kKind = StmtKind::If;
  Expr condition;
  Stmt then;
  /// Null when there is no `else`.
  Stmt otherwise;
  Span span;
};

struct Let {
  static constexpr StmtKind kKind = StmtKind::Let;
  Var var;
  Expr value;
  Stmt body;
  Span span;
};

struct While {
  static constexpr StmtKind kKind = StmtKind::While;
  Expr condition;
  Stmt body;
  Span span;
};

struct Assert {
  static constexpr StmtKind kKind = StmtKind::Assert;
  Expr condition;
  std::string message;
  Span span;
};

struct Evaluate {
  static constexpr StmtKind kKind = StmtKind::Evaluate;
  Expr value;
  Span span;
};

/// Scratch buffers that no block owns. They start unwritten each time the statement runs.
struct Allocate {
  static constexpr StmtKind kKind = StmtKind::Allocate;
  std::vector<Buffer> buffers;
  Stmt body;
  Span span;
};

/// `T.decl_buffer(..., data=source.data)`: the same memory under another shape, offset or type.
struct DeclBuffer {
  static constexpr StmtKind kKind = StmtKind::DeclBuffer;
  Buffer view;
  Buffer source;
  Stmt body;
  Span span;
};

/// `T.attr(node, key, value)`, which never changes what the body computes.
struct Attr {
  static constexpr StmtKind kKind = StmtKind::Attr;
  Expr node;
  std::string key;
  Expr value;
  Stmt body;
  Span span;
};

/// Joins statements, flattening nested sequences and dropping null ones.
Stmt sequence(std::vector<Stmt> stmts);
inline Stmt noOp() { return sequence({}); }
bool isNoOp(const Stmt& stmt);
/// The members of a sequence, or the statement alone.
std::vector<Stmt> statementsOf(const Stmt& stmt);
/// A new loop from 0.
Stmt loopOver(const Var& var, const Expr& extent, Stmt body, LoopKind kind = LoopKind::Serial);
/// `body` under `condition`, which may be null or constant.
Stmt guardedBy(const Expr& condition, Stmt body);
/// When the block's init runs, over its iterators.
Expr initCondition(const Block& block);

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Calls the case that takes the statement's node. A kind that no case takes is a compile error.
template <class... Cases>
decltype(auto) match(const Stmt& stmt, Cases... cases) {
  Overloaded visitor{std::move(cases)...};
  switch (stmt.kind()) {
#define TIRC_STMT(Node) \
  case StmtKind::Node: return visitor(stmt.to<Node>());
    TIRC_STMT_KINDS(TIRC_STMT)
#undef TIRC_STMT
  }
  internalError("unknown statement kind");
}

}  // namespace tirc
