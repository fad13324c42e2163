#include "tirc/ir/stmt.h"

#include "tirc/ir/build.h"

namespace tirc {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define TIRC_STMT(Node) \
  Stmt::Stmt(Node node) : node_(std::make_shared<const Node>(std::move(node))), kind_(StmtKind::Node) {}
TIRC_STMT_KINDS(TIRC_STMT)
#undef TIRC_STMT
// NOLINTEND(bugprone-macro-parentheses)

NodeId Stmt::id() const {
  if (const auto* loop = as<For>()) return loop->id;
  const auto* block = as<Block>();
  return block ? block->id : 0;
}

Span Stmt::span() const {
  if (!node_) return {};
  return match(
      *this, [](const Seq& seq) { return seq.stmts.empty() ? Span() : seq.stmts.front().span(); },
      [](const auto& node) { return node.span; });
}

Stmt sequence(std::vector<Stmt> stmts) {
  Seq flat;
  flat.stmts.reserve(stmts.size());
  for (Stmt& stmt : stmts) {
    if (const auto* inner = stmt.as<Seq>()) {
      flat.stmts.insert(flat.stmts.end(), inner->stmts.begin(), inner->stmts.end());
    } else if (stmt) {
      flat.stmts.push_back(std::move(stmt));
    }
  }
  return flat.stmts.size() == 1 ? flat.stmts.front() : Stmt(std::move(flat));
}

bool isNoOp(const Stmt& stmt) { return !stmt || (stmt.as<Seq>() && stmt.to<Seq>().stmts.empty()); }

std::vector<Stmt> statementsOf(const Stmt& stmt) {
  if (!stmt) return {};
  return stmt.as<Seq>() ? stmt.to<Seq>().stmts : std::vector{stmt};
}

Stmt loopOver(const Var& var, const Expr& extent, Stmt body, LoopKind kind) {
  return For{.var = var,
             .min = intImm(0, var.type()),
             .extent = cast(var.type(), extent),
             .body = std::move(body),
             .loopKind = kind};
}

Stmt guardedBy(const Expr& condition, Stmt body) {
  if (!condition || condition.is(1) || isNoOp(body)) return body;
  return condition.is(0) ? noOp() : If{.condition = condition, .then = std::move(body)};
}

Expr initCondition(const Block& block) {
  std::vector<Expr> atStart;
  for (const BlockIter& iter : block.iters) {
    if (iter.kind == IterKind::Reduce) atStart.push_back(eq(iter.var, iter.domain.min));
  }
  return allOf(atStart);
}

}  // namespace tirc
