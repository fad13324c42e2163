// `preimage`: undoes sums digit by digit, then puts digits of one source back together, until it reaches the
// variables. Nothing here needs to be right, because the condition that it returns checks the guess.

#include <algorithm>

#include "tirc/ir/arith/normalizer.h"
#include "tirc/ir/arith/recover.h"
#include "tirc/ir/build.h"

namespace tirc {

using namespace arith;

namespace {

size_t nestingOf(const Atom& atom) {
  size_t deepest = 0;
  for (const Term& term : atom.left.terms) deepest = std::max(deepest, 1 + nestingOf(*term.atom));
  return deepest;
}

class Unraveller {
 public:
  Unraveller(const Facts& inner, const Facts& outer, std::vector<Var> vars)
      : inner_(inner), outer_(outer), vars_(std::move(vars)) {}

  void addEquation(const Expr& result, const Expr& target) {
    equations_.push_back({inner_.exact(result), outer_.exact(target)});
  }

  void solve() {
    do {
      while (!equations_.empty()) {
        auto easiest = std::min_element(equations_.begin(), equations_.end(), [&](auto& a, auto& b) {
          return unknownCount(a.first) < unknownCount(b.first);
        });
        auto [sum, value] = *easiest;
        equations_.erase(easiest);
        peel(sum, value);
      }
    } while (joinDigits());
  }

  std::optional<Linear> valueOf(const Var& var) const {
    for (const Solved& solved : solved_) {
      if (solved.atom->leaf.same(var)) return solved.value;
    }
    return std::nullopt;
  }

 private:
  struct Solved {
    AtomPtr atom;
    Linear value;
    bool isJoined = false;
  };
  /// `step * atom`, where only the atom mentions the domain.
  struct Place {
    AtomPtr atom;
    Linear step;
    bool isReversed = false;
  };

  Solved* find(const Atom& atom) {
    auto found =
        std::find_if(solved_.begin(), solved_.end(), [&](auto& s) { return compare(*s.atom, atom) == 0; });
    return found == solved_.end() ? nullptr : &*found;
  }

  size_t unknownCount(const Linear& sum) {
    return std::count_if(sum.terms.begin(), sum.terms.end(),
                         [&](const Term& term) { return mentions(*term.atom, vars_) && !find(*term.atom); });
  }

  /// The unknown places of `sum`, largest first. What is known is moved over to `value`.
  std::vector<Place> placesOf(const Linear& sum, Linear& value) {
    Linear dependent = partIn(sum, vars_);
    value = value - (sum - dependent);
    std::vector<Place> places;
    for (const auto& [atom, coefficient] : dependent.terms) {
      std::vector<AtomPtr> factors = factorsOf(atom);
      auto varying =
          std::find_if(factors.begin(), factors.end(), [&](auto& f) { return mentions(*f, vars_); });
      Place place{*varying};
      factors.erase(varying);
      place.step = productOf(std::move(factors)) * coefficient;
      if (!partIn(place.step, vars_).isConstant()) continue;
      if (const Solved* known = find(*place.atom)) {
        value = value - known->value * place.step;
        continue;
      }
      auto twin = std::find_if(places.begin(), places.end(),
                               [&](auto& p) { return compare(*p.atom, *place.atom) == 0; });
      if (twin == places.end()) {
        places.push_back(std::move(place));
      } else {
        twin->step = twin->step + place.step;
      }
    }
    for (Place& place : places) place.isReversed = place.step.nominal().high < 0;
    auto size = [](const Place& p) { return std::max(p.step.nominal().high, -p.step.nominal().low); };
    std::stable_sort(places.begin(), places.end(), [&](const Place& a, const Place& b) {
      return std::tuple(!a.step.isConstant(), size(a), a.atom->bounds.high) >
             std::tuple(!b.step.isConstant(), size(b), b.atom->bounds.high);
    });
    return places;
  }

  void peel(const Linear& sum, Linear value) {
    std::vector<Place> places = placesOf(sum, value);
    // Count each place from the end of its range at which its contribution is least.
    std::vector<int64_t> origins;
    for (const Place& place : places) {
      Interval range = place.atom->bounds;
      origins.push_back(places.size() == 1 ? 0
                        : place.isReversed ? (range.hasHigh() ? range.high : 0)
                                           : (range.hasLow() ? range.low : 0));
      value = value - place.step * origins.back();
    }
    for (size_t i = 0; i < places.size(); ++i) {
      const Place& place = places[i];
      int64_t sign = place.isReversed ? -1 : 1;
      Linear step = place.step * sign;
      Interval span = Interval::point(0);
      for (size_t j = i + 1; j < places.size(); ++j) {
        span = span + (places[j].atom->bounds + Interval::point(-origins[j])) * places[j].step.bounds();
      }
      Linear count = outer_.divide(outer_.recombine(value), step);
      Interval range = place.atom->bounds;
      if (step.isConstant() && span.hasHigh() && span.high >= step.constant && range.isBounded()) {
        // The lower places reach into this one, as overlapping tiles do: take as much here as fits.
        count = outer_.minimum(count, range.high - range.low);
        value = value - count * step;
      } else {
        value = outer_.remainder(outer_.recombine(value), step);
      }
      solved_.push_back({place.atom, count * sign + origins[i]});
    }
  }

  /// The value of `sum` if all its atoms are solved.
  std::optional<Linear> lookUp(const Linear& sum) {
    if (unknownCount(sum) != 0) return std::nullopt;
    Linear dependent = partIn(sum, vars_);
    Linear value = sum - dependent;
    for (const auto& [atom, coefficient] : dependent.terms) {
      Solved* known = find(*atom);
      known->isJoined = true;
      value = addScaled(value, known->value, coefficient);
    }
    return value;
  }

  /// The value of `sum`, cutting its digits into solved ones. What stays free is zero.
  Linear assemble(const Linear& sum) {
    Linear value = sum.constant;
    for (const auto& [atom, coefficient] : sum.terms) {
      std::optional<Linear> known = lookUp(atom);
      value = addScaled(value, known ? *known : assembleDigit(atom), coefficient);
    }
    return value;
  }

  Linear assembleDigit(const AtomPtr& digit) {
    int64_t size = digit->modulus != 0       ? digit->modulus
                   : digit->bounds.hasHigh() ? digit->bounds.high + 1
                                             : 0;
    for (size_t i = 0; i < solved_.size(); ++i) {
      const Atom& other = *solved_[i].atom;
      if (other.kind != AtomKind::Digit) continue;
      for (int64_t cut : {other.modulus, floorDiv(size, other.modulus), other.divisor / digit->divisor}) {
        if (cut <= 1 || cut >= size) continue;
        Linear high = inner_.divide(digit, cut);
        Linear low = inner_.remainder(digit, cut);
        if (std::optional<Linear> known = lookUp(high)) return addScaled(assemble(low), *known, cut);
        if (std::optional<Linear> known = lookUp(low)) return addScaled(*known, assemble(high), cut);
      }
    }
    return 0;
  }

  /// Turns the highest solved digit, with those below it, into an equation for its source.
  bool joinDigits() {
    Solved* top = nullptr;
    auto height = [](const Atom& atom) {
      return std::tuple(atom.modulus == 0 && atom.kind != AtomKind::Remainder, nestingOf(atom), atom.divisor);
    };
    for (Solved& solved : solved_) {
      if (solved.isJoined || solved.atom->kind >= AtomKind::Leaf) continue;
      if (!top || height(*solved.atom) > height(*top->atom)) top = &solved;
    }
    if (!top) return false;
    top->isJoined = true;
    const Atom& atom = *top->atom;
    Linear divisor = atom.kind == AtomKind::Quotient ? atom.right : Linear(atom.divisor);
    if (partIn(divisor, vars_).isConstant()) {
      Linear value = top->value * divisor;
      equations_.emplace_back(atom.left,
                              outer_.recombine(value + assemble(inner_.remainder(atom.left, divisor))));
    }
    return true;
  }

  Normalizer inner_;
  Normalizer outer_;
  std::vector<Var> vars_;
  std::vector<std::pair<Linear, Linear>> equations_;
  std::vector<Solved> solved_;
};

}  // namespace

std::vector<Expr> guessPoint(const Facts& facts, const Mapping& mapping, const std::vector<Expr>& target) {
  TIRC_CHECK(target.size() == mapping.results.size());
  // The unknowns are fresh, since the target may mention the domain's own variables, and start from 0.
  Domain unknowns;
  VarMap<Expr> shifted;
  for (const auto& [var, range] : mapping.domain) {
    unknowns.push_back({Var(var.name(), var.type()), rangeOf(substitute(range.extent, shifted))});
    Expr value = substitute(range.min, shifted) + unknowns.back().var;
    shifted[var] = value;
  }
  Facts inner = within(facts, unknowns);
  Unraveller unraveller(inner, facts, variablesOf(unknowns));
  bool solved = true;
  try {
    for (size_t i = 0; i < target.size(); ++i)
      unraveller.addEquation(substitute(mapping.results[i], shifted), target[i]);
    unraveller.solve();
  } catch (const Overflow&) {
    solved = false;
  }

  std::vector<Expr> point;
  VarMap<Expr> values;
  for (size_t i = 0; i < unknowns.size(); ++i) {
    const auto& [var, range] = mapping.domain[i];
    Expr offset = toExpr(solved ? unraveller.valueOf(unknowns[i].var).value_or(0) : 0, var.type());
    point.push_back(
        range.min.is(0) ? offset : facts.simplify(cast(var.type(), substitute(range.min, values) + offset)));
    values[var] = point.back();
  }
  return point;
}

VarMap<Expr> Preimage::substitution(const Domain& domain) const {
  VarMap<Expr> values;
  for (size_t i = 0; i < domain.size(); ++i) values[domain[i].var] = point[i];
  return values;
}

Preimage preimage(const Facts& facts, const Mapping& mapping, const std::vector<Expr>& target) {
  Preimage result{guessPoint(facts, mapping, target)};
  VarMap<Expr> values = result.substitution(mapping.domain);
  std::vector<Expr> conditions;
  for (size_t i = 0; i < mapping.domain.size(); ++i) {
    const Range& range = mapping.domain[i].range;
    conditions.push_back(
        contains({substitute(range.min, values), substitute(range.extent, values)}, result.point[i]));
  }
  conditions.push_back(substitute(mapping.guard, values));
  for (size_t i = 0; i < target.size(); ++i)
    conditions.push_back(eq(substitute(mapping.results[i], values), target[i]));
  result.condition = facts.simplify(allOf(conditions));
  return result;
}

std::vector<Expr> recoverPoint(const Facts& facts, const Mapping& mapping) {
  Facts inside = within(facts, mapping.domain).assuming(mapping.guard);
  return guessPoint(inside, mapping, mapping.results);
}

}  // namespace tirc
