#pragma once

// The lanes of a vector that are on, and loads and stores under them.

#include <optional>
#include <vector>

#include "tirc/compiler/lower/lanes.h"
#include "tirc/ir/machine.h"

namespace tirc::lower {

/// The lanes in [first, end) for which `other` holds. Guards nearly always give such a run, and with constant
/// ends it can be a narrower vector instead of a mask.
struct Mask {
  int lanes = 0;
  /// Scalars between 0 and `lanes`.
  Expr first;
  Expr end;
  /// A bool vector, or null.
  Expr other;
  /// Whether some lane is known to be on.
  bool isOccupied = true;

  static Mask full(int lanes);
  bool isFull() const { return !other && first.is(0) && end.is(lanes); }
  bool isConstant() const { return !other && first.constant() && end.constant(); }
  /// Null when it is full.
  Expr asVector(const Machine& machine) const;
  /// Whether any lane is on, as a scalar.
  Expr any(const Machine& machine) const;
  /// With each lane repeated.
  Mask widened(int factor) const;
};

/// The elements of a vector access: the last index of `first`, plus `stride` times the lane.
struct StridedElements {
  Element first;
  Expr stride;
};

/// Lanes that are off touch no memory. A load gives zero there.
Expr loadStrided(const StridedElements& source, const Mask& mask, const Machine& machine, Span span);
Stmt storeStrided(const StridedElements& target, const Expr& value, const Mask& mask, const Machine& machine,
                  Span span);

/// The same for elements at constant offsets from `first`, under a constant mask.
Expr loadPattern(const Element& first, const std::vector<int64_t>& offsets, const Mask& mask, Span span);
Stmt storePattern(const Element& first, const std::vector<int64_t>& offsets, const Expr& value,
                  const Mask& mask, Span span);

}  // namespace tirc::lower
