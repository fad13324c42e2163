#pragma once

// Questions about a map from the points of a domain, where a guard holds, to lists of integers: a block's
// bindings, a store's indices or a layout. `facts` describes the variables outside the domain.

#include "tirc/ir/arith/affine.h"

namespace tirc {

struct Mapping {
  Domain domain;
  /// Null is true.
  Expr guard;
  std::vector<Expr> results;
};

struct Injectivity {
  Answer answer;
  /// When refuted, such as "(i = 0, j = 1) and (i = 3, j = 1) both give [0, 1]".
  std::string collision;

  explicit operator bool() const { return static_cast<bool>(answer); }
};
/// For all points p and q: results(p) == results(q) implies p == q.
Injectivity isInjective(const Facts& facts, const Mapping& mapping);

/// A point of the domain that maps to a given target.
struct Preimage {
  /// One value for each variable of the domain. One that the results do not decide is at its minimum.
  std::vector<Expr> point;
  /// Where this holds, `point` is in the domain, passes the guard and maps to the target.
  Expr condition;

  VarMap<Expr> substitution(const Domain& domain) const;
};
/// Solves results(point) == target by undoing splits, fusions, permutations and offsets. The solution is a
/// guess that `condition` checks, so a map that is beyond it gives a condition that is false too often and
/// never a wrong point. `facts` should describe the target's variables too.
Preimage preimage(const Facts& facts, const Mapping& mapping, const std::vector<Expr>& target);

/// The exact inverse at `target`, whose `condition` is false just where no point maps to the target (a
/// layout's padding). Nothing if the map is not injective or is beyond `preimage`.
std::optional<Preimage> invert(const Facts& facts, const Mapping& mapping, const std::vector<Expr>& target);

/// A condition that holds exactly where some point maps to `target`, whose variables `facts` describe.
/// Nothing if the map is beyond `preimage`.
std::optional<Expr> imageCondition(const Facts& facts, const Mapping& mapping,
                                   const std::vector<Expr>& target);

/// Every point of `box` is results(p) for some p.
Answer isOnto(const Facts& facts, const Mapping& mapping, const std::vector<Range>& box);
/// results(p) is in `box` for every p.
Answer staysInside(const Facts& facts, const Mapping& mapping, const std::vector<Range>& box);

}  // namespace tirc
