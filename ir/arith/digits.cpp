// Division, remainder, minimum and maximum in the normal form, and the bounds that decide them.

#include <algorithm>
#include <numeric>

#include "tirc/ir/arith/normalizer.h"
#include "tirc/ir/build.h"

namespace tirc::arith {
namespace {

/// Splits `sum` into `divisor * multiples + rest`, taking the terms that the divisor divides.
std::pair<Linear, Linear> takeMultiples(const Linear& sum, int64_t divisor) {
  Linear multiples(floorDiv(sum.constant, divisor));
  Linear rest(floorMod(sum.constant, divisor));
  for (const Term& term : sum.terms) {
    if (term.coefficient % divisor == 0) {
      multiples.terms.push_back({term.atom, term.coefficient / divisor});
    } else {
      rest.terms.push_back(term);
    }
  }
  return {std::move(multiples), std::move(rest)};
}

Interval extremeOf(AtomKind kind, Interval a, Interval b) {
  return kind == AtomKind::Min ? Interval{std::min(a.low, b.low), std::min(a.high, b.high)}
                               : Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
}

Interval symbolicDivisionBounds(AtomKind kind, Interval sum, Interval divisor) {
  if (divisor.low < 0) {
    Interval either = kind == AtomKind::Quotient ? sum : divisor;
    return hull(hull(either, -either), Interval::point(0));
  }
  if (kind == AtomKind::Quotient)
    return hull(floorDiv(sum, std::max<int64_t>(divisor.low, 1)), Interval::point(0));
  int64_t high = divisor.hasHigh() ? std::max<int64_t>(divisor.high - 1, 0) : divisor.high;
  return {0, sum.low >= 0 ? std::min(high, sum.high) : high};
}

bool isLowDigit(const Atom& atom) { return atom.modulus != 0 || atom.kind == AtomKind::Remainder; }

}  // namespace

Interval Normalizer::boundsThroughExtrema(const Linear& sum, int depth) const {
  Interval result = sum.bounds();
  if (depth == 0 || sum.terms.size() < 2) return result;
  const Term& last = sum.terms.back();
  if (last.atom->kind < AtomKind::Min) return result;
  Linear rest = addScaled(sum, last.atom, -last.coefficient);
  AtomKind kind =
      (last.atom->kind == AtomKind::Min) == (last.coefficient > 0) ? AtomKind::Min : AtomKind::Max;
  auto with = [&](const Linear& operand) {
    return boundsThroughExtrema(addScaled(rest, operand, last.coefficient), depth - 1);
  };
  return intersection(result, extremeOf(kind, with(last.atom->left), with(last.atom->right)));
}

Interval Normalizer::bounds(const Linear& sum) const {
  constexpr int kExtremaDepth = 3;
  Interval result = boundsThroughExtrema(sum, kExtremaDepth);
  if (sum.isConstant() || !facts_.newest()) return result;
  // sum == scale * known + (sum - scale * known), where known >= 0 and the scale cancels one atom.
  for (const Facts::Entry* entry = facts_.newest()->constraint; entry;
       entry = entry->older ? entry->older->constraint : nullptr) {
    const Linear& known = *entry->nonNegative;
    int64_t tried = 0;
    for (const Term& term : known.terms) {
      int64_t coefficient = sum.coefficientOf(*term.atom);
      int64_t scale = coefficient / term.coefficient;
      if (scale == 0 || scale == tried || coefficient % term.coefficient != 0) continue;
      tried = scale;
      Interval rest = boundsThroughExtrema(addScaled(sum, known, -scale), kExtremaDepth);
      Interval tighter =
          intersection(result, scale > 0 ? Interval{.low = rest.low} : Interval{.high = rest.high});
      if (!tighter.isEmpty()) result = tighter;
    }
  }
  return result;
}

Linear Normalizer::finish(Atom atom) const {
  atom.isData = atom.isData || atom.left.hasData() || atom.right.hasData();
  auto shared = std::make_shared<Atom>(std::move(atom));
  Linear result{AtomPtr(shared)};
  shared->bounds = bounds(result);
  if (shared->bounds.isPoint()) return shared->bounds.low;
  Interval nominal = intersection(shared->nominal, shared->bounds);
  shared->nominal = nominal.isEmpty() ? shared->bounds : nominal;
  return result;
}

Linear Normalizer::digit(Linear source, int64_t divisor, int64_t modulus) const {
  Atom atom{.kind = AtomKind::Digit, .divisor = divisor, .modulus = modulus};
  atom.bounds = modulus != 0 ? Interval{0, modulus - 1} : floorDiv(bounds(source), divisor);
  atom.nominal = modulus != 0 ? atom.bounds : floorDiv(source.nominal(), divisor);
  atom.left = std::move(source);
  return finish(std::move(atom));
}

std::optional<int64_t> Normalizer::fixedQuotient(const Linear& sum, int64_t divisor) const {
  Interval quotient = floorDiv(bounds(sum), divisor);
  return quotient.isPoint() ? std::optional(quotient.low) : std::nullopt;
}

std::optional<Normalizer::Cut> Normalizer::cutBelow(const Linear& sum, int64_t divisor) const {
  llvm::SmallVector<int64_t, 6> sizes;
  for (const Term& term : sum.terms) sizes.push_back(std::abs(term.coefficient));
  std::sort(sizes.rbegin(), sizes.rend());
  int64_t step = divisor;
  for (int64_t size : sizes) {
    if (size % step == 0) continue;
    step = std::gcd(step, size);
    if (step == 1) break;
    auto [high, low] = takeMultiples(sum, step);
    if (std::optional<int64_t> carry = fixedQuotient(low, step)) {
      return Cut{step, high + *carry, low - checkedMul(*carry, step)};
    }
  }
  return std::nullopt;
}

Linear Normalizer::divideByConstant(const Linear& sum, int64_t divisor) const {
  if (divisor == 1) return sum;
  auto [multiples, rest] = takeMultiples(sum, divisor);
  if (std::optional<int64_t> quotient = fixedQuotient(rest, divisor)) return multiples + *quotient;
  if (std::optional<Cut> cut = cutBelow(rest, divisor)) {
    return multiples + divideByConstant(cut->high, divisor / cut->step);
  }
  if (const Atom* only = rest.onlyAtom(); only && only->modulus != 0 && only->modulus % divisor == 0) {
    Linear shifted = divideByConstant(only->left, checkedMul(only->divisor, divisor));
    return multiples + remainderByConstant(shifted, only->modulus / divisor);
  }
  // (x // a + y) // b == (x + y * a) // (a * b)
  for (const Term& term : rest.terms) {
    const Atom& inner = *term.atom;
    if (inner.kind != AtomKind::Digit || inner.modulus != 0 || term.coefficient != 1) continue;
    Linear widened = addScaled(inner.left, rest - term.atom, inner.divisor);
    if (inner.isData || rest.hasData()) break;
    return multiples + divideByConstant(widened, checkedMul(inner.divisor, divisor));
  }
  return multiples + digit(std::move(rest), divisor, 0);
}

Linear Normalizer::remainderByConstant(const Linear& sum, int64_t modulus) const {
  Linear rest = takeMultiples(sum, modulus).second;
  if (std::optional<int64_t> quotient = fixedQuotient(rest, modulus))
    return rest - checkedMul(*quotient, modulus);
  if (Congruence known = rest.congruence(); known.modulus % modulus == 0)
    return floorMod(known.remainder, modulus);
  if (std::optional<Cut> cut = cutBelow(rest, modulus)) {
    return addScaled(cut->low, remainderByConstant(cut->high, modulus / cut->step), cut->step);
  }
  // An inner modulus changes nothing when it drops only multiples of the outer one.
  for (const Term& term : rest.terms) {
    const Atom& inner = *term.atom;
    if (inner.modulus == 0 || checkedMul(inner.modulus, term.coefficient) % modulus != 0) continue;
    Linear unreduced = divideByConstant(inner.left, inner.divisor) - term.atom;
    return remainderByConstant(addScaled(rest, unreduced, term.coefficient), modulus);
  }
  const Atom* only = rest.onlyAtom();
  if (only && only->kind == AtomKind::Digit && only->modulus == 0)
    return digit(only->left, only->divisor, modulus);
  return digit(std::move(rest), 1, modulus);
}

/// The q for which `0 <= sum - q * divisor < divisor`, if taking out the divisor's multiples finds it.
std::optional<Linear> Normalizer::exactQuotient(const Linear& sum, const Linear& divisor) const {
  const Term& lead = divisor.terms.front();
  Linear quotient;
  for (const Term& term : sum.terms) {
    std::vector<AtomPtr> factors = factorsOf(term.atom);
    bool divides = term.coefficient % lead.coefficient == 0;
    for (const AtomPtr& wanted : factorsOf(lead.atom)) {
      auto found =
          std::find_if(factors.begin(), factors.end(), [&](auto& f) { return compare(*f, *wanted) == 0; });
      divides = divides && found != factors.end();
      if (divides) factors.erase(found);
    }
    if (divides)
      quotient = addScaled(quotient, productOf(std::move(factors)), term.coefficient / lead.coefficient);
  }
  for (const Linear& candidate : {quotient, quotient - 1}) {
    Linear rest = sum - candidate * divisor;
    if (isNonNegative(rest) && isNonNegative(divisor - rest - 1)) return candidate;
  }
  return std::nullopt;
}

Linear Normalizer::symbolicDivision(AtomKind kind, const Linear& sum, const Linear& divisor) const {
  if (sum == 0) return sum;
  if (!divisor.isConstant() && !sum.hasData()) {
    if (std::optional<Linear> quotient = exactQuotient(sum, divisor)) {
      return kind == AtomKind::Quotient ? *quotient : sum - *quotient * divisor;
    }
  }
  return finish({.kind = kind,
                 .left = sum,
                 .right = divisor,
                 .bounds = symbolicDivisionBounds(kind, bounds(sum), bounds(divisor)),
                 .nominal = symbolicDivisionBounds(kind, sum.nominal(), divisor.nominal())});
}

Linear Normalizer::divide(const Linear& sum, const Linear& divisor) const {
  if (!divisor.isConstant()) return symbolicDivision(AtomKind::Quotient, sum, divisor);
  if (divisor.constant == 0) return 0;
  return divideByConstant(divisor.constant > 0 ? sum : sum * -1, std::abs(divisor.constant));
}

Linear Normalizer::remainder(const Linear& sum, const Linear& divisor) const {
  if (!divisor.isConstant()) return symbolicDivision(AtomKind::Remainder, sum, divisor);
  if (divisor.constant >= 0) return divisor.constant == 0 ? 0 : remainderByConstant(sum, divisor.constant);
  return remainderByConstant(sum * -1, -divisor.constant) * -1;
}

Linear Normalizer::extremum(AtomKind kind, const Linear& a, const Linear& b) const {
  Interval difference = bounds(a - b);
  if (difference.high <= 0) return kind == AtomKind::Min ? a : b;
  if (difference.low >= 0) return kind == AtomKind::Min ? b : a;
  if (compare(a, b) > 0) return extremum(kind, b, a);
  return finish({.kind = kind,
                 .left = a,
                 .right = b,
                 .bounds = extremeOf(kind, bounds(a), bounds(b)),
                 .nominal = extremeOf(kind, a.nominal(), b.nominal())});
}

/// The sum with the digit `low` merged into the digits above it, if that makes it simpler.
std::optional<Linear> Normalizer::joinDigits(const Linear& sum, const Term& low) const {
  const Atom& atom = *low.atom;
  Linear base = atom.kind == AtomKind::Digit ? Linear(atom.modulus) : atom.right;
  if (!isNonNegative(base - 1)) return std::nullopt;
  Linear whole = divideByConstant(atom.left, atom.divisor);
  Linear above = divide(whole, base);
  auto replacing = [&](const Linear& high, const Linear& joined) -> std::optional<Linear> {
    Linear scaled = high * base;
    bool present =
        !scaled.isConstant() && std::all_of(scaled.terms.begin(), scaled.terms.end(), [&](auto& term) {
          return term.atom->kind == AtomKind::Leaf ||
                 sum.coefficientOf(*term.atom) == checkedMul(term.coefficient, low.coefficient);
        });
    if (!present) return std::nullopt;
    Linear result = addScaled(sum, joined - scaled - low.atom, low.coefficient);
    return result == sum ? std::nullopt : std::optional(result);
  };
  if (std::optional<Linear> joined = replacing(above, whole)) return joined;
  if (atom.kind != AtomKind::Digit) return std::nullopt;
  for (const Term& next : sum.terms) {
    int64_t modulus = next.atom->modulus;
    if (modulus == 0 || next.coefficient != checkedMul(low.coefficient, atom.modulus)) continue;
    if (remainderByConstant(above, modulus) != Linear(next.atom)) continue;
    return replacing(next.atom, remainderByConstant(whole, checkedMul(modulus, atom.modulus)));
  }
  return std::nullopt;
}

Linear Normalizer::recombine(Linear sum) const {
  // Each join removes a digit but may bring in those of its source, so the rounds are counted.
  for (size_t rounds = 2 * sum.terms.size() + 4; rounds > 0 && sum.terms.size() > 1; --rounds) {
    std::optional<Linear> joined;
    for (const Term& term : sum.terms) {
      auto isAbove = [&](const Term& other) {
        return other.atom->kind < AtomKind::Leaf && &other != &term &&
               (term.atom->modulus == 0 || other.coefficient % term.atom->modulus == 0);
      };
      if (!isLowDigit(*term.atom) || std::none_of(sum.terms.begin(), sum.terms.end(), isAbove)) continue;
      joined = joinDigits(sum, term);
      if (joined) break;
    }
    if (!joined) break;
    sum = std::move(*joined);
  }
  return sum;
}

}  // namespace tirc::arith
