#include "tirc/ir/arith/facts.h"

#include <algorithm>

#include "tirc/ir/arith/normalizer.h"
#include "tirc/ir/build.h"

namespace tirc {

using namespace arith;

namespace {

/// The modest magnitudes of normalizer.h. A size is often multiplied by large constant extents, so it counts
/// as small; a loop over one counts as long, so that a large multiplier of it is seen to wrap.
constexpr int64_t kNominalSize = 16;
constexpr int64_t kNominalTripCount = int64_t{1} << 16;

using EntryPtr = std::shared_ptr<const Facts::Entry>;

void push(EntryPtr& list, Facts::Entry entry) {
  entry.older = list;
  auto added = std::make_shared<Facts::Entry>(std::move(entry));
  added->constraint = added->nonNegative ? added.get() : list ? list->constraint : nullptr;
  list = std::move(added);
}

void pushVariable(EntryPtr& list, Atom atom) {
  push(list, {.variable = std::make_shared<const Atom>(std::move(atom))});
}

/// Records `sum >= 0`, in the variable's own bounds where it has only one.
void pushNonNegative(EntryPtr& list, const Linear& sum) {
  if (sum.bounds().low >= 0) return;
  if (sum.terms.size() > 1 && sum.bounds().high == 0) {
    // Only one corner is left, as under an init's `k0 * 4 + k1 == 0`.
    for (const auto& [atom, coefficient] : sum.terms) {
      pushNonNegative(list,
                      coefficient > 0 ? Linear(atom) - atom->bounds.high : Linear(atom->bounds.low) - atom);
    }
    return;
  }
  if (sum.terms.size() == 1) {
    const auto& [atom, coefficient] = sum.terms.front();
    Interval allowed = coefficient > 0 ? Interval{.low = ceilDiv(-sum.constant, coefficient)}
                                       : Interval{.high = floorDiv(sum.constant, -coefficient)};
    Atom narrowed = *atom;
    narrowed.bounds = intersection(atom->bounds, allowed);
    if (atom->leaf.as<VarNode>() && !narrowed.bounds.isEmpty()) {
      narrowed.nominal = {std::clamp(atom->nominal.low, narrowed.bounds.low, narrowed.bounds.high),
                          std::clamp(atom->nominal.high, narrowed.bounds.low, narrowed.bounds.high)};
      return pushVariable(list, std::move(narrowed));
    }
    if (allowed.low >= 1 && std::all_of(atom->factors.begin(), atom->factors.end(),
                                        [](const AtomPtr& factor) { return factor->bounds.low >= 0; })) {
      for (const AtomPtr& factor : atom->factors) pushNonNegative(list, Linear(factor) - 1);
    }
  }
  push(list, {.nonNegative = sum});
}

Interval nominalSizes(Interval bounds) { return intersection(bounds, {-kNominalSize, kNominalSize}); }

bool boundsALoop(const Stmt& body, const Var& var) {
  bool found = false;
  walk(body, [&](const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) found = found || uses(loop->min, var) || uses(loop->extent, var);
  });
  return found;
}

}  // namespace

Facts::Facts(const Function& function) {
  std::vector<Var> extents;
  for (const Param& param : function.params) {
    if (!param.buffer) continue;
    for (const Expr& extent : param.buffer->shape) {
      if (extent.constant()) continue;
      for (const Var& var : variablesOf(extent)) extents.push_back(var);
    }
  }
  auto addSize = [&](const Var& var) {
    bool isExtent = std::find(extents.begin(), extents.end(), var) != extents.end();
    Interval bounds = isExtent ? Interval{.low = 0} : Interval();
    pushVariable(newest_, {.leaf = var, .bounds = bounds, .nominal = nominalSizes(bounds)});
  };
  for (const Var& size : symbolicSizes(function)) addSize(size);
  for (const Param& param : function.params) {
    if (param.buffer || !isIndexType(param.var.type())) continue;
    bool isExtent = std::find(extents.begin(), extents.end(), param.var) != extents.end();
    if (isExtent || boundsALoop(function.body, param.var)) addSize(param.var);
  }
}

Facts Facts::with(const Var& var, const Range& range) const try {
  Normalizer normalizer(*this);
  Linear first = normalizer.exact(range.min);
  Linear count = normalizer.exact(range.extent);
  Linear last = normalizer.recombine(first + count - 1);
  Interval bounds{normalizer.bounds(first).low, normalizer.bounds(last).high};
  bounds.high = std::max(bounds.low, bounds.high);
  Interval nominal = bounds;
  if (!bounds.hasLow() || bounds.low <= Interval::of(var.type()).low) nominal.low = -kNominalTripCount;
  if (!bounds.hasHigh() || bounds.high >= Interval::of(var.type()).high - 1) {
    nominal.high = std::max(nominal.low, kNominalTripCount);
  }
  Facts inner = *this;
  pushVariable(inner.newest_, {.leaf = var, .bounds = bounds, .nominal = nominal});
  if (readsMemory(range.min) || readsMemory(range.extent)) return inner;
  Linear value = inner.newest_->variable;
  pushNonNegative(inner.newest_, count - 1);
  if (!first.isConstant()) pushNonNegative(inner.newest_, value - first);
  if (!last.isConstant()) pushNonNegative(inner.newest_, last - value);
  return inner;
} catch (const Overflow&) {
  return *this;
}

Facts Facts::withValue(const Var& var, const Expr& value) const try {
  if (!var.type().isInteger() || var.type().isVector()) return *this;
  Normalizer normalizer(*this);
  Linear sum = normalizer.exact(value);
  Facts inner = *this;
  pushVariable(inner.newest_, {.leaf = var,
                               .bounds = normalizer.bounds(sum),
                               .nominal = sum.nominal(),
                               .congruence = sum.congruence(),
                               .isData = sum.hasData()});
  if (!sum.isConstant() && !readsMemory(value)) push(inner.newest_, {.condition = eq(var, value)});
  return inner;
} catch (const Overflow&) {
  return *this;
}

Facts Facts::assuming(const Expr& condition) const try {
  Facts inner = *this;
  for (const Expr& part : conjuncts(condition)) {
    if (part.type() != kBool || readsMemory(part)) continue;
    if (part.op() == Op::Not && part[0].op() == Op::Or) {
      inner = inner.assuming(both(logicalNot(part[0][0]), logicalNot(part[0][1])));
    } else if (std::optional<Inequalities> sums = Normalizer(inner).inequalities(part)) {
      pushNonNegative(inner.newest_, sums->front());
      // The first half of an equation may have narrowed the variable, so the second is read again.
      if (sums->size() == 2) pushNonNegative(inner.newest_, Normalizer(inner).inequalities(part)->back());
    } else {
      push(inner.newest_, {.condition = part});
    }
  }
  return inner;
} catch (const Overflow&) {
  return *this;
}

Expr Facts::simplify(const Expr& expr) const try {
  return expr ? Normalizer(*this).simplify(expr) : expr;
} catch (const Overflow&) {
  return expr;
}

std::vector<Expr> Facts::simplify(const std::vector<Expr>& exprs) const {
  std::vector<Expr> results;
  results.reserve(exprs.size());
  for (const Expr& expr : exprs) results.push_back(simplify(expr));
  return results;
}

Interval Facts::bounds(const Expr& expr) const try {
  if (expr.type().isFloat()) return {};
  Normalizer normalizer(*this);
  return normalizer.bounds(normalizer.exact(expr));
} catch (const Overflow&) {
  return Interval::of(expr.type());
}

Congruence Facts::congruence(const Expr& expr) const try {
  return Normalizer(*this).exact(expr).congruence();
} catch (const Overflow&) {
  return {};
}

bool Facts::provesEqual(const Expr& a, const Expr& b) const {
  return equal(a, b) || static_cast<bool>(prove(eq(a, b)));
}

}  // namespace tirc
