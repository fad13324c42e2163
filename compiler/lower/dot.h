#pragma once

#include <optional>

#include "tirc/ir/arith/facts.h"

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

/// An unrolled loop directly around a vectorized one, whose iterations add products to the same elements.
std::optional<NarrowProduct> matchDotLoop(const Facts& facts, const For& loop);

}  // namespace tirc::lower
