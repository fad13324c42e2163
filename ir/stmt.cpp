#include "tirc/ir/stmt.h"

#include <algorithm>

#include "tirc/ir/build.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

/// Adds what a node holds besides its expressions and children.
template <class Node>
void summariseFields(const Node& node, Summary& summary) {
  auto mention = [&](const Buffer& buffer) {
    if (buffer) summary.buffers.add(Filter(buffer->id));
  };
  if constexpr (requires { node.id; }) {
    summary.id = node.id;
    summary.ids = Filter(node.id);
  }
  if constexpr (std::is_same_v<Node, For>) {
    summary.hasConcurrentLoop = node.isConcurrent();
  } else if constexpr (std::is_same_v<Node, Block>) {
    summary.names = Filter(node.name);
    for (const Annotations::Entry& entry : node.annotations.entries()) summary.names.add(Filter(entry.key));
    for (const Region& region : node.reads) mention(region.buffer);
    for (const Region& region : node.writes) mention(region.buffer);
    for (const Buffer& buffer : node.allocations) mention(buffer);
    for (const MatchBuffer& matched : node.matches) {
      mention(matched.view);
      mention(matched.source.buffer);
    }
  } else if constexpr (std::is_same_v<Node, Store>) {
    mention(node.buffer);
  } else if constexpr (std::is_same_v<Node, Allocate>) {
    for (const Buffer& buffer : node.buffers) mention(buffer);
  } else if constexpr (std::is_same_v<Node, DeclBuffer>) {
    mention(node.view);
    mention(node.source);
  }
}

}  // namespace

// A node that is still being put together may have null parts.
template <class Node>
void Stmt::adopt(Node& node) {
  auto summary = std::make_shared<Summarised<Node>>(std::move(node));
  summary->kind = Node::kKind;
  node_ = summary;
  summariseFields(summary->node, *summary);
  forEachOwnExpr(*this, [&](const Expr& expr) {
    if (expr) summary->buffers.add(expr.get()->buffers);
  });
  forEachChild(*this, [&](const Stmt& child) {
    if (!child) return;
    summary->hasConcurrentLoop |= child.summary().hasConcurrentLoop;
    summary->ids.add(child.summary().ids);
    summary->names.add(child.summary().names);
    summary->buffers.add(child.summary().buffers);
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define TIRC_STMT(Node) \
  Stmt::Stmt(Node node) { adopt(node); }
TIRC_STMT_KINDS(TIRC_STMT)
#undef TIRC_STMT
// NOLINTEND(bugprone-macro-parentheses)

Span Stmt::span() const {
  if (!node_) return {};
  return match(
      *this, [](const Seq& seq) { return seq.stmts.empty() ? Span() : seq.stmts.front().span(); },
      [](const auto& node) { return node.span; });
}

Stmt sequence(std::vector<Stmt> stmts) {
  auto isPlain = [](const Stmt& stmt) { return stmt && !stmt.as<Seq>(); };
  if (stmts.size() != 1 && std::ranges::all_of(stmts, isPlain)) return Seq{std::move(stmts)};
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
