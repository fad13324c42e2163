#pragma once

#include "tirc/schedule/primitives/buffer_rewrite.h"

namespace tirc {

/// A new block, still without a name or body, that takes each value that some iterators of another block
/// take.
struct Replica {
  std::vector<For> loops;
  Block block;
  /// From the other block's iterators to the new ones, and to their bindings.
  VarMap<Expr> iterators;
  VarMap<Expr> bindings;
  /// What holds in the new block's instances, over its loops.
  Facts facts;

  Stmt nest() const { return wrapInLoops(loops, block); }
};

/// Those of `domain`'s variables that one of `exprs` uses.
Domain usedBy(Domain domain, const std::vector<Expr>& exprs);
/// The values of the iterators of the nest's block. Refuses one that has no bounds.
Domain requireIteratorDomain(const Edit& edit, const BlockNest& nest);

/// With iterators `v0`, `v1`, ... and a loop `ax0`, `ax1`, ... over the whole range of each.
Replica replicaOverDomain(const Facts& outside, const Domain& iterators);
/// With the nest's own names, and those of its loops and conditions that the iterators depend on.
Replica replicaOverLoops(const BlockNest& nest, const Domain& iterators);

}  // namespace tirc
