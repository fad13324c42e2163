#pragma once

// Generic walks and rewrites. A rewrite returns the very node it was given when nothing beneath it changed.

#include <type_traits>
#include <utility>
#include <vector>

#include "tirc/ir/function.h"

namespace tirc {

template <class Signature>
class Callback;

/// A borrowed callable, for parameters only.
template <class Result, class... Args>
class Callback<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<F, Callback> && std::is_invocable_r_v<Result, const F&, Args...>)
  Callback(const F& callable)
      : callable_(static_cast<const void*>(&callable)), invoke_([](const void* f, Args... args) -> Result {
          return (*static_cast<const F*>(f))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

using ExprVisitor = Callback<void(const Expr&)>;
using StmtVisitor = Callback<void(const Stmt&)>;
using StmtTest = Callback<bool(const Stmt&)>;
using ExprRewriter = Callback<Expr(const Expr&)>;
using StmtRewriter = Callback<Stmt(const Stmt&)>;

// One level. A block's children are its init and then its body. A statement's own expressions are those
// outside its children, a block's bindings, domains and regions included, but not the shapes of buffers.
void forEachChild(const Stmt& stmt, StmtVisitor visit);
void forEachOwnExpr(const Stmt& stmt, ExprVisitor visit);
Stmt mapChildren(const Stmt& stmt, StmtRewriter rewrite);
Stmt mapOwnExprs(const Stmt& stmt, ExprRewriter rewrite);
Expr mapOperands(const Expr& expr, ExprRewriter rewrite);
/// The operands that `mapOperands` would give the node; none if they all stay as they are.
std::vector<Expr> changedOperands(const Expr& expr, ExprRewriter rewrite);

// Every level: walks see parents first, rewrites see children first.
void walk(const Expr& expr, ExprVisitor visit);
void walk(const Stmt& stmt, StmtVisitor visit);
void walkExprs(const Stmt& stmt, ExprVisitor visit);
Expr rewrite(const Expr& expr, ExprRewriter rewriteNode);
Stmt rewrite(const Stmt& stmt, StmtRewriter rewriteNode);
Stmt rewriteExprs(const Stmt& stmt, ExprRewriter rewriteNode);

// The same, passing over each statement for which `enters` is false, and all that is beneath it.
void walk(const Stmt& stmt, StmtTest enters, StmtVisitor visit);
Stmt rewrite(const Stmt& stmt, StmtTest enters, StmtRewriter rewriteNode);
/// For `enters`.
inline auto mayMention(const Buffer& buffer) {
  return [&buffer](const Stmt& stmt) { return stmt.mayMention(buffer); };
}
bool mayMentionAny(const Stmt& stmt, const std::vector<Buffer>& buffers);

bool anyNode(const Expr& expr, Callback<bool(const Expr&)> test);
bool uses(const Expr& expr, const Var& var);
bool usesAny(const Expr& expr, const std::vector<Var>& vars);
bool uses(const Stmt& stmt, const Var& var);
/// In order of first appearance.
std::vector<Var> variablesOf(const Expr& expr);
/// Whether the value depends on memory or on a call with effects, rather than on variables alone.
inline bool readsMemory(const Expr& expr) { return expr && expr.get()->readsMemory; }

/// Replaces variables, casting each replacement to its variable's type, and folds integer constants. On a
/// statement it also remakes the buffers declared inside whose shapes mention a replaced variable.
Expr substitute(const Expr& expr, const VarMap<Expr>& values);
Expr substitute(const Expr& expr, const Var& var, const Expr& value);
std::vector<Expr> substitute(const std::vector<Expr>& exprs, const VarMap<Expr>& values);
Stmt substitute(const Stmt& stmt, const VarMap<Expr>& values);

/// Swaps buffers for others of the same rank and type, in uses, regions and declarations alike.
Stmt replaceBuffers(const Stmt& stmt, const BufferMap<Buffer>& replacements);
/// A copy in which every loop, block, variable and buffer that the statement declares is a new one. No
/// declaration may stand twice in a function, so a duplicated statement goes through this.
Stmt cloneFresh(const Stmt& stmt);

/// The statements from the root down to a target, both included.
using Path = std::vector<Stmt>;
/// The path to the loop or block with this id; empty if there is none.
Path findPath(const Stmt& root, NodeId id);
/// The number of loops strictly above the path's last statement, through all blocks.
size_t loopDepth(const Path& path);
/// A new root in which the path's last statement is replaced.
Stmt replaceAt(const Path& path, Stmt replacement);

}  // namespace tirc
