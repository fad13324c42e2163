#pragma once

// The elements of one buffer that a loop comes back to in every iteration.

#include <optional>
#include <vector>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/ir/machine.h"

namespace tirc::lower {

/// The loop touches the buffer in one place, at `element`, which differs at each point of `loops`.
struct Tile {
  Descent descent;
  Element element;
  /// The loops that move the element, and the variables of those that do not. The outermost is one of the
  /// latter.
  std::vector<For> loops;
  std::vector<Var> repeats;
  /// Where these hold, the loop certainly touches the element, and elsewhere it does not.
  std::vector<Expr> guards;
  /// The points of the loops that are not vectorized, and the bytes at each.
  int64_t vectors = 1;
  int64_t vectorBytes = 0;

  bool isExpanded() const;
  int64_t registersPerVector(const Machine& machine) const;
  int64_t registers(const Machine& machine) const { return vectors * registersPerVector(machine); }
};

/// `stmt` is a loop, perhaps guarded, and `buffer` is not aliased. `wanted` sees the tile before anything
/// about it is proved.
std::optional<Tile> findTile(const Facts& facts, const Stmt& stmt, const Buffer& buffer,
                             Callback<bool(const Tile&)> wanted);

/// A nest that stores `value` to a tile's elements where `guards` and `condition` hold, in terms of its
/// loops.
struct Fill {
  Expr value;
  std::vector<Expr> guards;
  /// Null if the fill covers all that the loop touches. Otherwise the guards are the tile's.
  Expr condition;
};
std::optional<Fill> matchFill(const Facts& facts, const Stmt& stmt, const Tile& tile);

/// Rewrites each member of a sequence. The rewriter sees the one before, and clears it to take it in.
Stmt mapWithPrevious(const Stmt& stmt, Callback<Stmt(const Stmt&, Stmt& previous)> rewriteMember);

bool hasEqual(const std::vector<Expr>& exprs, const Expr& expr);

}  // namespace tirc::lower
