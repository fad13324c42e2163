#pragma once

// A running error analysis. Beside each value goes a bound on how far any legal compilation may land from it,
// given the freedoms of floats: fused multiply-adds, re-associated reductions and maths functions that are
// good to 4 ULP. Where none of them is in play the bound is zero, and results must agree exactly.

#include <cmath>
#include <limits>
#include <span>

#include "tirc/ir/interpreter/arithmetic.h"

namespace tirc::interpreter {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

struct Value {
  Number number;
  /// A negative tolerance marks a value that came from unwritten memory, and numbers the load that read it.
  double tolerance = 0;

  bool isUnwritten() const { return tolerance < 0; }
};

/// The tolerance of a value that depends on both in no measurable way.
inline double eitherUnbounded(double a, double b) {
  if (a < 0 || b < 0) return std::min(a, b);
  return a + b > 0 ? kUnbounded : 0;
}

/// The most that one rounding can move a result of this magnitude, on either of two sides.
inline double roundingSlack(double magnitude, DType type) {
  const FloatFormat format = formatOf(type);
  return magnitude > format.largest ? kUnbounded : 2 * format.roundoff * magnitude + format.smallest;
}

/// |a - b|, which is zero for two NaNs and unbounded for one.
double distance(DType type, Number a, Number b);

/// Applies an operation and carries the operands' tolerances through it. Without `addsFreedoms`, the
/// operation adds none of its own.
Value evaluate(const Operation& operation, std::span<const Value> operands, bool addsFreedoms);

/// The terms of a float sum that may be added in any order. All zeros is the empty sum.
class Sum {
 public:
  void add(Value term);
  void add(const Sum& other);
  double tolerance(DType type) const;
  double terms() const { return terms_; }

 private:
  double terms_ = 0;
  double magnitude_ = 0;
  /// The greatest power of two that divides every term.
  double quantum_ = 0;
  double inherited_ = 0;
};

}  // namespace tirc::interpreter
