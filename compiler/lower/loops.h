#pragma once

// Traversals and measures of block-free loop nests.

#include <optional>
#include <vector>

#include "tirc/ir/arith/affine.h"
#include "tirc/ir/traverse.h"

namespace tirc::lower {

/// Like `mapChildren`, with what is known inside each child.
Stmt mapChildren(const Facts& facts, const Stmt& stmt,
                 Callback<Stmt(const Facts&, const Stmt&)> rewriteChild);
void forEachChild(const Facts& facts, const Stmt& stmt, Callback<void(const Facts&, const Stmt&)> visit);
bool anyStmt(const Stmt& stmt, Callback<bool(const Stmt&)> test);

Stmt withBody(const For& loop, Stmt body);
Stmt withKind(const For& loop, LoopKind kind);
/// A new loop from 0 that messages and remarks take for `original`.
Stmt loopLike(const For& original, const Var& var, const Expr& extent, Stmt body, LoopKind kind);
/// Splits off an inner loop of `count` iterations, guarded unless that divides the extent.
For splitLoop(const For& loop, int64_t count, LoopKind outerKind, LoopKind innerKind);
/// `body` beneath bindings, the first outermost.
Stmt beneath(const std::vector<Let>& bindings, Stmt body);

/// Whether the loop will become straight-line code.
bool isTileLoop(const For& loop);
bool containsLoop(const Stmt& stmt);
/// Whether a loop that is not a tile loop is in the statement.
bool containsRolledLoop(const Stmt& stmt);
/// About how many simple statements there will be once tile loops are expanded. It saturates.
int64_t expandedSize(const Stmt& stmt);
/// The variables of the loops and bindings in the statement.
std::vector<Var> declaredVariables(const Stmt& stmt);

/// The condition and the body of an `if` with no `else` that reads no memory. Any other statement is its own
/// body, under a null condition.
struct Guarded {
  Expr condition;
  Stmt body;
};
Guarded asGuarded(const Stmt& stmt);

/// An int64 that is not negative just where the comparison holds. Null unless it orders signed integers,
/// reads no memory, and has operands whose difference cannot wrap.
Expr marginOf(const Facts& facts, const Expr& comparison);

/// Normalises index arithmetic, drops what cannot run, dissolves loops of one iteration and lifts guards out
/// of the loops that they do not depend on.
Stmt simplify(const Facts& facts, const Stmt& stmt);

/// The loops and guards on the way from a statement down to the one place that touches some buffers.
struct Descent {
  std::vector<For> loops;
  std::vector<Expr> guards;
  /// Bound on the way. No loop bound or guard depends on them, or on memory.
  std::vector<Var> bindings;
  /// Ends at the deepest statement that holds all accesses to the buffers.
  Path path;

  const Stmt& site() const { return path.back(); }
  /// Whether there are only loops and guards around one store.
  bool isPerfect() const;
};
Descent descend(const Stmt& stmt, const std::vector<Buffer>& buffers);

/// Copies of `loops` around `body`, with the loops and their variables all new.
Stmt copyNest(const std::vector<For>& loops, const std::vector<Expr>& guards, Stmt body);
Domain domainOf(const std::vector<For>& loops);

}  // namespace tirc::lower
