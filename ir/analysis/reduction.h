#pragma once

#include <optional>
#include <vector>

#include "tirc/ir/stmt.h"

namespace tirc {

/// Stores that fold new terms into accumulators with an associative and commutative rule: a sum, product,
/// minimum, maximum or logical or bitwise fold, several of those side by side, or an argmin or argmax.
struct Update {
  /// The accumulators, in the order of the stores.
  std::vector<Store> stores;
  /// The new term for each accumulator. None of them reads an accumulator.
  std::vector<Expr> terms;
  /// The rule: each accumulator becomes `combined`, over placeholders for the old values and the terms.
  std::vector<Var> accumulated;
  std::vector<Var> incoming;
  std::vector<Expr> combined;
  /// For each accumulator, a starting value that leaves any term as it is (for floats, up to a zero's sign).
  std::vector<Expr> identities;
  /// For each accumulator, its operator, or Op::Select for the parts of an argmin or argmax.
  std::vector<Op> ops;
  /// False where the result can depend on the order: an argmax over NaNs, or with no rule for ties.
  bool commutes = true;

  /// Statements that fold `values` into the given elements, which may be other than the original ones.
  Stmt apply(const std::vector<Store>& targets, const std::vector<Expr>& values) const;
};

/// Recognises a statement that is nothing but an update: stores, perhaps beneath bindings.
std::optional<Update> matchUpdate(const Stmt& stmt);

}  // namespace tirc
