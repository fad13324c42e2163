#pragma once

// Brings expressions into the normal form of linear.h. Private to ir/arith.
//
// Sums and products may always be rearranged, since they commute with wrapping. Division, comparison and
// widening see a sum as a mathematical integer only when it is *exact*: when it cannot wrap. With symbolic
// sizes that cannot be proved, so tirc defines that arithmetic on loops and sizes which fits for modest sizes
// fits for the real ones. A hash such as `i * 1103515245 % 7` does not fit, and keeps its wrapping.

#include <optional>

#include "tirc/ir/arith/facts.h"
#include "tirc/ir/arith/linear.h"

namespace tirc {

/// One piece of knowledge, in a list that runs from the newest to the oldest.
struct Facts::Entry {
  std::shared_ptr<const Entry> older;
  /// The newest entry with a `nonNegative`, from this one back.
  const Entry* constraint = nullptr;

  /// A variable with its bounds.
  arith::AtomPtr variable;
  std::optional<arith::Linear> nonNegative;
  /// A condition that only the solver can use.
  Expr condition;
};

namespace arith {

inline bool isIndexType(DType type) { return type == kInt32 || type == kInt64; }

/// Sums that are all not negative just when an integer comparison holds.
using Inequalities = llvm::SmallVector<Linear, 2>;

class Normalizer {
 public:
  explicit Normalizer(const Facts& facts) : facts_(facts) {}

  /// The value modulo the type's range. A vector is read as any one of its lanes.
  Linear ring(const Expr& expr) const;
  /// The value itself; an expression that may wrap becomes a leaf.
  Linear exact(const Expr& expr) const;
  Expr simplify(const Expr& expr) const;
  /// Nothing for `!=` and for anything but a comparison of scalar integers.
  std::optional<Inequalities> inequalities(const Expr& comparison) const;

  /// Tighter than the sum's own bounds: it uses the assumed conditions and looks into minima and maxima.
  Interval bounds(const Linear& sum) const;
  bool isNonNegative(const Linear& sum) const { return bounds(sum).low >= 0; }

  Linear divide(const Linear& sum, const Linear& divisor) const;
  Linear remainder(const Linear& sum, const Linear& divisor) const;
  Linear minimum(const Linear& a, const Linear& b) const { return extremum(AtomKind::Min, a, b); }
  Linear maximum(const Linear& a, const Linear& b) const { return extremum(AtomKind::Max, a, b); }
  /// Joins digits that are neighbours: `x // 4 * 4 + x % 4` is `x`.
  Linear recombine(Linear sum) const;

 private:
  /// `sum == step * high + low` with `0 <= low < step`.
  struct Cut {
    int64_t step;
    Linear high;
    Linear low;
  };

  Linear sumOf(const Expr& expr) const;
  Linear variable(const Expr& var) const;
  Linear opaque(const Expr& expr) const;
  Linear leaf(const Expr& expr, Interval range, Interval nominal) const;
  Interval opaqueBounds(const Expr& expr, Interval Atom::* range) const;
  std::optional<Linear> arithmetic(const Expr& expr) const;
  Expr simplifyOperands(const Expr& expr) const;
  Expr simplifyComparison(const Expr& expr) const;

  Linear divideByConstant(const Linear& sum, int64_t divisor) const;
  Linear remainderByConstant(const Linear& sum, int64_t modulus) const;
  std::optional<int64_t> fixedQuotient(const Linear& sum, int64_t divisor) const;
  std::optional<Cut> cutBelow(const Linear& sum, int64_t divisor) const;
  std::optional<Linear> exactQuotient(const Linear& sum, const Linear& divisor) const;
  Linear digit(Linear source, int64_t divisor, int64_t modulus) const;
  Linear symbolicDivision(AtomKind kind, const Linear& sum, const Linear& divisor) const;
  Linear extremum(AtomKind kind, const Linear& a, const Linear& b) const;
  Linear finish(Atom atom) const;
  std::optional<Linear> joinDigits(const Linear& sum, const Term& low) const;
  Interval boundsThroughExtrema(const Linear& sum, int depth) const;

  const Facts& facts_;
};

}  // namespace arith
}  // namespace tirc
