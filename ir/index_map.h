#pragma once

#include <vector>

#include "tirc/ir/expr.h"

namespace tirc {

/// A function from one list of indices to another, such as `lambda i, j: (j // 4, i, j % 4)`.
struct IndexMap {
  std::vector<Var> inputs;
  std::vector<Expr> outputs;
  /// For each `AXIS_SEPARATOR`, the number of outputs before it.
  std::vector<int> separators;

  /// The outputs at `indices`, computed in the widest of the types involved.
  std::vector<Expr> apply(const std::vector<Expr>& indices) const;
};

}  // namespace tirc
