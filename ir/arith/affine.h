#pragma once

// Views of an integer expression as a function of some of its variables.

#include <optional>
#include <vector>

#include "tirc/ir/arith/facts.h"

namespace tirc {

/// A variable and the values that it takes. In a list, a range may mention the variables before it.
struct VarRange {
  Var var;
  Range range;
};
using Domain = std::vector<VarRange>;

Domain domainOf(const std::vector<Var>& vars, const std::vector<Expr>& extents);
std::vector<Var> variablesOf(const Domain& domain);
Facts within(Facts facts, const Domain& domain);

/// `factor * coefficient`, where the factor is a variable, a digit such as `x // 4 % 2`, or opaque.
struct SumTerm {
  Expr factor;
  int64_t coefficient;
};
struct Sum {
  std::vector<SumTerm> terms;
  int64_t constant = 0;
};
/// The terms of the normal form, largest coefficient first, each in the type of `expr`.
Sum asSum(const Facts& facts, const Expr& expr);

/// `expr == rest + dependent`, where only `dependent` mentions `vars`; the constant goes to `rest`.
struct Separated {
  Expr rest;
  Expr dependent;
};
Separated separate(const Facts& facts, const Expr& expr, const std::vector<Var>& vars);

/// `expr == base + stride * var`, where neither part mentions `var`.
struct Strided {
  Expr base;
  Expr stride;
};
std::optional<Strided> asStrided(const Facts& facts, const Expr& expr, const Var& var);

/// Bounds, both included, over the variables that are left. Null where there is none.
struct Bounds {
  Expr low;
  Expr high;
};
/// Bounds of `expr` as the variables of `domain` run over their ranges while `conditions` hold. `facts`
/// describes the other variables.
Bounds relax(const Facts& facts, const Expr& expr, const Domain& domain,
             const std::vector<Expr>& conditions = {});
/// Bounds that hold both `a` and `b`.
Bounds unite(const Facts& facts, const Bounds& a, const Bounds& b);

}  // namespace tirc
