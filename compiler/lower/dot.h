#pragma once

#include <optional>

#include "tirc/compiler/lower/loops.h"

namespace tirc::lower {

/// A store that adds `int32(left) * int32(right)` to its own element, with operands of 8 or 16 bits.
struct NarrowProduct {
  Store store;
  Expr left;
  Expr right;

  /// How many products one 32-bit lane of a dot instruction takes.
  int terms() const { return 32 / left.type().bits; }
};
std::optional<NarrowProduct> matchNarrowProduct(const Facts& facts, const Stmt& stmt);

/// A short loop around a tile, whose iterations add narrow products to the same elements of it.
struct DotLoop {
  NarrowProduct product;
  /// From the loop's body down to the store.
  Descent tile;
};
std::optional<DotLoop> matchDotLoop(const Facts& facts, const For& loop);

}  // namespace tirc::lower
