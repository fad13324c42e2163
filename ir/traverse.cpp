#include "tirc/ir/traverse.h"

#include <algorithm>

namespace tirc {
namespace {

/// Calls `field` on each child statement of a node, const or not.
template <class Node, class Field>
void childFields(Node& node, const Field& field) {
  using Plain = std::remove_const_t<Node>;
  if constexpr (std::is_same_v<Plain, Seq>) {
    for (auto& stmt : node.stmts) field(stmt);
  } else if constexpr (std::is_same_v<Plain, If>) {
    field(node.then);
    if (node.otherwise) field(node.otherwise);
  } else if constexpr (requires { node.body; }) {
    if constexpr (std::is_same_v<Plain, Block>) {
      if (node.init) field(node.init);
    }
    field(node.body);
  }
}

/// Calls `field` on each of a node's own expressions, const or not.
template <class Node, class Field>
void exprFields(Node& node, const Field& field) {
  auto optional = [&](auto& expr) {
    if (expr) field(expr);
  };
  auto range = [&](auto& bounds) {
    optional(bounds.min);
    optional(bounds.extent);
  };
  auto region = [&](auto& box) {
    for (auto& bounds : box.ranges) range(bounds);
  };
  using Plain = std::remove_const_t<Node>;
  if constexpr (std::is_same_v<Plain, For>) range(node);
  if constexpr (std::is_same_v<Plain, Block>) {
    for (auto& iter : node.iters) {
      range(iter.domain);
      field(iter.binding);
    }
    optional(node.predicate);
    for (auto& read : node.reads) region(read);
    for (auto& write : node.writes) region(write);
    for (auto& matched : node.matches) region(matched.source);
  }
  if constexpr (requires { node.node; }) optional(node.node);
  if constexpr (requires { node.condition; }) field(node.condition);
  if constexpr (requires { node.value; }) optional(node.value);
  if constexpr (std::is_same_v<Plain, Store>) {
    for (auto& index : node.indices) field(index);
    optional(node.mask);
  }
}

/// Rewrites the fields that `fields` enumerates, copying the node only if one of them changes.
template <class Value, class Fields>
Stmt mapFields(const Stmt& stmt, const Fields& fields, Callback<Value(const Value&)> rewriteField) {
  return match(stmt, [&]<class Node>(const Node& node) -> Stmt {
    size_t unchanged = 0;
    std::vector<Value> rest;
    fields(node, [&](const Value& old) {
      Value replacement = rewriteField(old);
      if (rest.empty() && replacement.same(old)) {
        ++unchanged;
      } else {
        rest.push_back(std::move(replacement));
      }
    });
    if (rest.empty()) return stmt;
    Node copy = node;
    size_t position = 0;
    fields(copy, [&](Value& field) {
      if (position >= unchanged) field = std::move(rest[position - unchanged]);
      ++position;
    });
    return copy;
  });
}

bool extendPath(const Stmt& stmt, NodeId id, Path& reversed) {
  bool found = stmt.id() == id;
  auto search = [&](const Stmt& child) {
    found = found || (child.mayHold(id) && extendPath(child, id, reversed));
  };
  if (!found) match(stmt, [&](const auto& node) { childFields(node, search); });
  if (found) reversed.push_back(stmt);
  return found;
}

/// Rewrites the children that `enters`. A sequence may hold a whole program, so the others are not touched.
template <class Enters>
Stmt mapSomeChildren(const Stmt& stmt, const Enters& enters, StmtRewriter rewrite) {
  const auto* seq = stmt.as<Seq>();
  if (!seq) {
    return mapFields<Stmt>(
        stmt, [](auto& node, const auto& field) { childFields(node, field); },
        [&](const Stmt& child) { return enters(child) ? rewrite(child) : child; });
  }
  std::vector<Stmt> stmts;
  for (size_t index = 0; index < seq->stmts.size(); ++index) {
    if (!enters(seq->stmts[index])) continue;
    Stmt replacement = rewrite(seq->stmts[index]);
    if (replacement.same(seq->stmts[index])) continue;
    if (stmts.empty()) stmts = seq->stmts;
    stmts[index] = std::move(replacement);
  }
  return stmts.empty() ? stmt : sequence(std::move(stmts));
}

}  // namespace

void forEachChild(const Stmt& stmt, StmtVisitor visit) {
  match(stmt, [&](const auto& node) { childFields(node, visit); });
}

void forEachOwnExpr(const Stmt& stmt, ExprVisitor visit) {
  match(stmt, [&](const auto& node) { exprFields(node, visit); });
}

Stmt mapChildren(const Stmt& stmt, StmtRewriter rewrite) {
  return mapSomeChildren(stmt, [](const Stmt&) { return true; }, rewrite);
}

Stmt mapOwnExprs(const Stmt& stmt, ExprRewriter rewrite) {
  return mapFields<Expr>(stmt, [](auto& node, const auto& field) { exprFields(node, field); }, rewrite);
}

std::vector<Expr> changedOperands(const Expr& expr, ExprRewriter rewrite) {
  const std::vector<Expr>& old = expr.operands();
  std::vector<Expr> operands;
  for (size_t index = 0; index < old.size(); ++index) {
    Expr operand = rewrite(old[index]);
    if (operands.empty() && operand.same(old[index])) continue;
    if (operands.empty()) operands = old;
    operands[index] = std::move(operand);
  }
  return operands;
}

Expr mapOperands(const Expr& expr, ExprRewriter rewrite) {
  std::vector<Expr> operands = changedOperands(expr, rewrite);
  return operands.empty() ? expr : withOperands(expr, std::move(operands));
}

void walk(const Expr& expr, ExprVisitor visit) {
  if (!expr) return;
  visit(expr);
  for (const Expr& operand : expr.operands()) walk(operand, visit);
}

void walk(const Stmt& stmt, StmtVisitor visit) {
  if (!stmt) return;
  visit(stmt);
  forEachChild(stmt, [&](const Stmt& child) { walk(child, visit); });
}

void walkExprs(const Stmt& stmt, ExprVisitor visit) {
  walk(stmt, [&](const Stmt& inner) { forEachOwnExpr(inner, [&](const Expr& expr) { walk(expr, visit); }); });
}

Expr rewrite(const Expr& expr, ExprRewriter rewriteNode) {
  if (!expr) return expr;
  return rewriteNode(mapOperands(expr, [&](const Expr& operand) { return rewrite(operand, rewriteNode); }));
}

Stmt rewrite(const Stmt& stmt, StmtRewriter rewriteNode) {
  if (!stmt) return stmt;
  return rewriteNode(mapChildren(stmt, [&](const Stmt& child) { return rewrite(child, rewriteNode); }));
}

Stmt rewriteExprs(const Stmt& stmt, ExprRewriter rewriteNode) {
  return rewrite(stmt, [&](const Stmt& inner) {
    return mapOwnExprs(inner, [&](const Expr& expr) { return rewrite(expr, rewriteNode); });
  });
}

void walk(const Stmt& stmt, StmtTest enters, StmtVisitor visit) {
  if (!stmt || !enters(stmt)) return;
  visit(stmt);
  match(stmt,
        [&](const auto& node) { childFields(node, [&](const Stmt& child) { walk(child, enters, visit); }); });
}

Stmt rewrite(const Stmt& stmt, StmtTest enters, StmtRewriter rewriteNode) {
  if (!stmt || !enters(stmt)) return stmt;
  return rewriteNode(
      mapSomeChildren(stmt, enters, [&](const Stmt& child) { return rewrite(child, enters, rewriteNode); }));
}

bool mayMentionAny(const Stmt& stmt, const std::vector<Buffer>& buffers) {
  return std::ranges::any_of(buffers, [&](const Buffer& buffer) { return stmt.mayMention(buffer); });
}

bool anyNode(const Expr& expr, Callback<bool(const Expr&)> test) {
  return expr && (test(expr) || std::any_of(expr.operands().begin(), expr.operands().end(),
                                            [&](const Expr& operand) { return anyNode(operand, test); }));
}

bool uses(const Expr& expr, const Var& var) {
  if (!expr || !var || !expr.get()->variables.mayHold(var.get()->variables)) return false;
  return expr.same(var) ||
         std::ranges::any_of(expr.operands(), [&](const Expr& operand) { return uses(operand, var); });
}

bool usesAny(const Expr& expr, const std::vector<Var>& vars) {
  return std::ranges::any_of(vars, [&](const Var& var) { return uses(expr, var); });
}

bool uses(const Stmt& stmt, const Var& var) {
  bool found = false;
  if (!stmt) return found;
  forEachOwnExpr(stmt, [&](const Expr& expr) { found = found || uses(expr, var); });
  forEachChild(stmt, [&](const Stmt& child) { found = found || uses(child, var); });
  return found;
}

std::vector<Var> variablesOf(const Expr& expr) {
  std::vector<Var> vars;
  walk(expr, [&](const Expr& node) {
    if (node.kind() != ExprKind::Var) return;
    Var var = Var::from(node);
    if (std::find(vars.begin(), vars.end(), var) == vars.end()) vars.push_back(std::move(var));
  });
  return vars;
}

Path findPath(const Stmt& root, NodeId id) {
  Path path;
  if (id != 0) extendPath(root, id, path);
  std::reverse(path.begin(), path.end());
  return path;
}

size_t loopDepth(const Path& path) {
  return std::count_if(path.begin(), path.end() - 1,
                       [](const Stmt& stmt) { return stmt.as<For>() || stmt.as<While>(); });
}

Stmt replaceAt(const Path& path, Stmt replacement) {
  for (size_t index = path.size() - 1; index > 0; --index) {
    replacement = mapSomeChildren(
        path[index - 1], [&](const Stmt& child) { return child.same(path[index]); },
        [&](const Stmt&) { return replacement; });
  }
  return replacement;
}

}  // namespace tirc
