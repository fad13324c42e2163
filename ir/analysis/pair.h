#pragma once

// Two instances of accesses, side by side: what the questions of dependence.h are asked about.

#include "tirc/ir/analysis/dependence.h"

namespace tirc {

/// An instance of `a` in its own variables and one of `b` in fresh ones, in the same iteration of the
/// outermost `sameDepth` loops, that touch the same element.
class InstancePair {
 public:
  InstancePair(const Function& function, const Access& a, const Access& b, size_t sameDepth);

  /// An expression of b's loops, at b's instance.
  Expr second(const Expr& expr) const { return substitute(expr, renaming_); }
  /// The condition that a shared loop's iterations are related so.
  Expr related(size_t loop, Direction direction) const;
  /// a's instance is `Earlier` or `Later` in the order of these shared loops, outermost first.
  Expr ordered(const std::vector<size_t>& loops, Direction direction) const;
  /// Nothing if no such pair satisfies `condition`.
  std::optional<Conflict> find(const Expr& condition) const;

 private:
  const Function& function_;
  const Access& a_;
  const Access& b_;
  VarMap<Expr> renaming_;
  Nest renamed_;
};

/// "`A[1, 2]`" at the witness, or "`A`" if the indices have no value there.
std::string describeElement(const Access& access, const Witness& witness);
/// "block `C` at (i = 0, j = 1)", of the loops that have more than one.
std::string describeInstance(const Access& access, const Witness& witness);

/// A refusal that has no colliding pair to show.
Conflict conflictAt(const Access& access, std::string description, bool certain = true);

}  // namespace tirc
