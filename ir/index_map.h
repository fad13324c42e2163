#pragma once

#include <memory>
#include <vector>

#include "tirc/ir/expr.h"

namespace tirc {

/// A function from one list of indices to another, such as `lambda i, j: (j // 4, i, j % 4)`.
struct IndexMap {
  std::vector<Var> inputs;
  std::vector<Expr> outputs;
  /// For each `AXIS_SEPARATOR`, the number of outputs before it.
  std::vector<int> separators;
  /// TVM's `inverse_index_map`, or null. It is carried along for the traces that TVM replays, and never
  /// trusted.
  std::shared_ptr<const IndexMap> inverse;

  /// The outputs at `indices`, computed in the widest of the types involved.
  std::vector<Expr> apply(const std::vector<Expr>& indices) const;
};

}  // namespace tirc
