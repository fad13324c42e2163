#pragma once

// Satisfiability of linear constraints over the integers. Private to ir/arith.
//
// This is Pugh's Omega test ("The Omega test: a fast and practical integer programming algorithm for
// dependence analysis", 1991) with two additions that settle tiled loop nests before any elimination:
// interval propagation, and cutting a mixed-radix equation into one equation for each digit. Disjunctions are
// split only when a model violates them.

#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "tirc/ir/arith/interval.h"

namespace tirc::arith {

/// `constant + sum of coefficient * unknown`, with the unknowns in ascending order.
struct Row {
  struct Cell {
    int unknown;
    int64_t coefficient;

    friend bool operator==(const Cell&, const Cell&) = default;
  };
  llvm::SmallVector<Cell, 6> cells;
  int64_t constant = 0;
  /// As a constraint, the row is zero if this is set and otherwise not negative.
  bool isEquation = false;

  static Row of(int unknown) { return {.cells = {{unknown, 1}}}; }
  void add(const Row& other, int64_t scale);
};

struct Formula {
  enum class Kind : uint8_t { Constraint, All, Any };
  Kind kind = Kind::All;
  Row row;
  std::vector<Formula> parts;
};

using Model = std::vector<int64_t>;

enum class Satisfiability : uint8_t { Satisfiable, Unsatisfiable, GaveUp };

/// Looks for values of the unknowns, within `bounds`, that satisfy `formula`, and prefers small ones.
Satisfiability solve(const std::vector<Interval>& bounds, const Formula& formula, Model& model);

}  // namespace tirc::arith
