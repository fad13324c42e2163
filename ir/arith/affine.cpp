#include "tirc/ir/arith/affine.h"

#include <algorithm>

#include "tirc/ir/arith/normalizer.h"
#include "tirc/ir/build.h"

namespace tirc {

using namespace arith;

namespace {

struct LinearBounds {
  std::optional<Linear> low;
  std::optional<Linear> high;
};

/// Bounds sums by putting each atom at the end of its range that the sign of its coefficient asks for.
class Relaxer {
 public:
  Relaxer(const Facts& outer, const Domain& domain, const std::vector<Expr>& conditions)
      : inner_(within(outer, domain)),
        reader_(inner_),
        outside_(outer),
        domain_(domain),
        vars_(variablesOf(domain)) {
    for (const Expr& part : conjuncts(allOf(conditions))) {
      if (readsMemory(part)) continue;
      for (Linear& sum : reader_.inequalities(part).value_or(Inequalities()))
        known_.push_back(std::move(sum));
    }
  }

  LinearBounds of(const Expr& expr) const { return of(reader_.exact(expr)); }

 private:
  LinearBounds of(const Linear& sum) const {
    LinearBounds result{sum.constant, sum.constant};
    for (const auto& [atom, coefficient] : sum.terms) {
      LinearBounds term = varies(*atom) ? of(*atom) : LinearBounds{atom, atom};
      if (coefficient < 0) std::swap(term.low, term.high);
      auto add = [&, scale = coefficient](std::optional<Linear>& total, const std::optional<Linear>& end) {
        total = total && end ? std::optional(addScaled(*total, *end, scale)) : std::nullopt;
      };
      add(result.low, term.low);
      add(result.high, term.high);
    }
    if (sum.terms.size() > 1) narrow(sum, result);
    return result;
  }

  bool varies(const Atom& atom) const {
    return anyLeaf(atom, [&](const Expr& leaf) { return leaf.type().isVector() || usesAny(leaf, vars_); });
  }

  /// Applies the conditions whose varying part is a multiple of the sum's.
  void narrow(const Linear& sum, LinearBounds& result) const {
    for (const Linear& known : known_) {
      Linear varying = partIn(known, vars_);
      if (varying.isConstant()) continue;
      int64_t scale = sum.coefficientOf(*varying.terms[0].atom) / varying.terms[0].coefficient;
      Linear limit = addScaled(sum, known, -scale);
      if (scale == 0 ||
          std::any_of(limit.terms.begin(), limit.terms.end(), [&](auto& t) { return varies(*t.atom); })) {
        continue;
      }
      if (scale > 0) result.low = result.low ? outside_.maximum(*result.low, limit) : limit;
      if (scale < 0) result.high = result.high ? outside_.minimum(*result.high, limit) : limit;
    }
  }

  LinearBounds of(const Atom& atom) const {
    LinearBounds result = structuralBounds(atom);
    if (!result.low && atom.bounds.hasLow()) result.low = atom.bounds.low;
    if (!result.high && atom.bounds.hasHigh()) result.high = atom.bounds.high;
    if (!known_.empty()) narrow(std::make_shared<const Atom>(atom), result);
    return result;
  }

  template <class Monotone>
  static LinearBounds apply(const LinearBounds& a, const LinearBounds& b, const Monotone& function) {
    return {a.low && b.low ? std::optional(function(*a.low, *b.low)) : std::nullopt,
            a.high && b.high ? std::optional(function(*a.high, *b.high)) : std::nullopt};
  }

  LinearBounds structuralBounds(const Atom& atom) const {
    switch (atom.kind) {
      case AtomKind::Leaf: return ofLeaf(atom.leaf);
      case AtomKind::Min:
      case AtomKind::Max:
        return apply(of(atom.left), of(atom.right), [&](const Linear& a, const Linear& b) {
          return atom.kind == AtomKind::Min ? outside_.minimum(a, b) : outside_.maximum(a, b);
        });
      case AtomKind::Product: {
        LinearBounds result{1, 1};
        for (const AtomPtr& factor : atom.factors) {
          if (factor->bounds.low < 0) return {};
          result = apply(result, of(Linear(factor)), [](const Linear& a, const Linear& b) { return a * b; });
        }
        return result;
      }
      case AtomKind::Digit: {
        LinearBounds quotient = divided(of(atom.left), atom.divisor);
        return atom.modulus == 0 ? quotient : reduced(quotient, atom.modulus);
      }
      default:
        if (!partIn(atom.right, vars_).isConstant() || !reader_.isNonNegative(atom.right - 1)) return {};
        return atom.kind == AtomKind::Quotient ? divided(of(atom.left), atom.right)
                                               : reduced(of(atom.left), atom.right);
    }
  }

  LinearBounds ofLeaf(const Expr& leaf) const {
    for (const auto& [var, range] : domain_) {
      if (leaf.same(var))
        return {of(range.min).low, of(reader_.exact(range.min) + reader_.exact(range.extent) - 1).high};
    }
    if ((leaf.op() != Op::Select && leaf.op() != Op::IfThenElse) || !leaf.type().isInteger()) return {};
    LinearBounds a = of(leaf[1]);
    LinearBounds b = of(leaf[2]);
    return {a.low && b.low ? std::optional(outside_.minimum(*a.low, *b.low)) : std::nullopt,
            a.high && b.high ? std::optional(outside_.maximum(*a.high, *b.high)) : std::nullopt};
  }

  LinearBounds divided(const LinearBounds& range, const Linear& divisor) const {
    return apply(range, {divisor, divisor}, [&](const Linear& a, const Linear& b) {
      // Inside the loops that are relaxed, a divisor that is one of their extents is known to be positive.
      return (b.isConstant() ? outside_ : reader_).divide(outside_.recombine(a), b);
    });
  }

  LinearBounds reduced(const LinearBounds& range, const Linear& modulus) const {
    LinearBounds laps = divided(range, modulus);
    if (!laps.low || laps.low != laps.high) return {0, modulus - 1};
    return {outside_.remainder(*range.low, modulus), outside_.remainder(*range.high, modulus)};
  }

  Facts inner_;
  Normalizer reader_;
  Normalizer outside_;
  const Domain& domain_;
  std::vector<Var> vars_;
  std::vector<Linear> known_;
};

}  // namespace

Domain domainOf(const std::vector<Var>& vars, const std::vector<Expr>& extents) {
  TIRC_CHECK(vars.size() == extents.size());
  Domain domain;
  for (size_t i = 0; i < vars.size(); ++i)
    domain.push_back({vars[i], rangeOf(cast(vars[i].type(), extents[i]))});
  return domain;
}

std::vector<Var> variablesOf(const Domain& domain) {
  std::vector<Var> vars;
  vars.reserve(domain.size());
  for (const VarRange& entry : domain) vars.push_back(entry.var);
  return vars;
}

Facts within(Facts facts, const Domain& domain) {
  for (const auto& [var, range] : domain) facts = facts.with(var, range);
  return facts;
}

Sum asSum(const Facts& facts, const Expr& expr) try {
  Linear linear = Normalizer(facts).ring(expr);
  Sum sum{.constant = linear.constant};
  for (const Term& term : inPrintedOrder(linear))
    sum.terms.push_back({toExpr(term.atom, expr.type()), term.coefficient});
  std::stable_sort(sum.terms.begin(), sum.terms.end(), [](const SumTerm& a, const SumTerm& b) {
    return std::abs(a.coefficient) > std::abs(b.coefficient);
  });
  return sum;
} catch (const Overflow&) {
  return {{{expr, 1}}};
}

Separated separate(const Facts& facts, const Expr& expr, const std::vector<Var>& vars) try {
  Linear sum = Normalizer(facts).ring(expr);
  Linear dependent = partIn(sum, vars);
  return {toExpr(sum - dependent, expr.type()), toExpr(dependent, expr.type())};
} catch (const Overflow&) {
  Expr none = constantOf(0, expr.type());
  return usesAny(expr, vars) ? Separated{none, expr} : Separated{expr, none};
}

std::optional<Strided> asStrided(const Facts& facts, const Expr& expr, const Var& var) try {
  Linear sum = Normalizer(facts).ring(expr);
  Linear dependent = partIn(sum, {var});
  Linear stride;
  for (const Term& term : dependent.terms) {
    std::vector<AtomPtr> factors = factorsOf(term.atom);
    if (std::erase_if(factors, [&](const AtomPtr& factor) { return factor->leaf.same(var); }) != 1)
      return std::nullopt;
    stride = addScaled(stride, productOf(std::move(factors)), term.coefficient);
  }
  if (!partIn(stride, {var}).isConstant()) return std::nullopt;
  return Strided{toExpr(sum - dependent, expr.type()), toExpr(stride, expr.type())};
} catch (const Overflow&) {
  return std::nullopt;
}

Bounds relax(const Facts& facts, const Expr& expr, const Domain& domain,
             const std::vector<Expr>& conditions) try {
  LinearBounds bounds = Relaxer(facts, domain, conditions).of(expr);
  auto end = [&](const std::optional<Linear>& sum) {
    if (!sum) return Expr();
    bool fits = !sum->isConstant() || wrapToType(sum->constant, expr.type()) == sum->constant;
    return toExpr(Normalizer(facts).recombine(*sum), fits ? expr.type() : kInt64);
  };
  return {end(bounds.low), end(bounds.high)};
} catch (const Overflow&) {
  return {};
}

Bounds unite(const Facts& facts, const Bounds& a, const Bounds& b) {
  auto outer = [&](Op op, const Expr& x, const Expr& y) {
    return !x || !y ? Expr() : equal(x, y) ? x : facts.simplify(binary(op, x, y));
  };
  return {outer(Op::Min, a.low, b.low), outer(Op::Max, a.high, b.high)};
}

}  // namespace tirc
