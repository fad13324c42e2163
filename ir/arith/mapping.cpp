#include "tirc/ir/arith/mapping.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tirc/ir/arith/recover.h"
#include "tirc/ir/build.h"
#include "tirc/ir/traverse.h"

namespace tirc {
namespace {

/// The same map over fresh variables.
Mapping renamed(const Mapping& mapping) {
  Mapping copy;
  VarMap<Expr> fresh;
  for (const auto& [var, range] : mapping.domain) {
    copy.domain.push_back(
        {Var(var.name(), var.type()), {substitute(range.min, fresh), substitute(range.extent, fresh)}});
    fresh[var] = copy.domain.back().var;
  }
  copy.guard = substitute(mapping.guard, fresh);
  copy.results = substitute(mapping.results, fresh);
  return copy;
}

Facts inside(const Facts& facts, const Mapping& mapping) {
  return within(facts, mapping.domain).assuming(mapping.guard);
}

/// Whether `preimage` finds every point again from its results, which also shows the map injective.
bool roundTrips(const Facts& facts, const Mapping& mapping) {
  Facts here = inside(facts, mapping);
  std::vector<Expr> point = recoverPoint(facts, mapping);
  for (size_t i = 0; i < point.size(); ++i) {
    if (!here.provesEqual(point[i], mapping.domain[i].var)) return false;
  }
  return true;
}

Injectivity collision(const Mapping& mapping, const Witness& first, const Witness& second) {
  std::vector<int64_t> place;
  for (const Expr& result : mapping.results) place.push_back(first.evaluate(result).value_or(0));
  std::vector<Var> vars = variablesOf(mapping.domain);
  return {{Verdict::Refuted, first},
          fmt::format("({}) and ({}) both give [{}]", first.describe(vars), second.describe(vars),
                      fmt::join(place, ", "))};
}

/// For maps such as XOR swizzles, which the solver cannot see into.
Injectivity enumerateCollisions(const Mapping& mapping) {
  constexpr int64_t kMostPoints = 1 << 17;
  Witness point;
  int64_t count = 1;
  for (const auto& [var, range] : mapping.domain) {
    std::optional<int64_t> extent = range.extent.constant();
    if (!range.min.constant() || !extent || *extent > kMostPoints / std::max<int64_t>(count, 1)) return {};
    count *= std::max<int64_t>(*extent, 0);
    point.values.emplace_back(var, *range.min.constant());
  }
  std::vector<Expr> outputs = mapping.results;
  outputs.push_back(allOf({mapping.guard}));
  std::vector<Var> vars = variablesOf(mapping.domain);
  auto isOuter = [&](const Expr& node) { return node.as<VarNode>() && !usesAny(node, vars); };
  for (const Expr& output : outputs) {
    if (anyNode(output, isOuter)) return {};
  }
  std::map<std::vector<int64_t>, Witness> seen;
  for (; count > 0; --count) {
    std::vector<int64_t> place;
    for (const Expr& output : outputs) {
      std::optional<int64_t> value = point.evaluate(output);
      if (!value) return {};
      place.push_back(*value);
    }
    if (place.back() != 0) {
      auto [earlier, isNew] = seen.emplace(std::move(place), point);
      if (!isNew) return collision(mapping, earlier->second, point);
    }
    for (size_t i = point.values.size(); i-- > 0;) {
      const Range& range = mapping.domain[i].range;
      if (++point.values[i].second < *range.min.constant() + *range.extent.constant()) break;
      point.values[i].second = *range.min.constant();
    }
  }
  return {{Verdict::Proved}};
}

}  // namespace

Injectivity isInjective(const Facts& facts, const Mapping& mapping) {
  if (roundTrips(facts, mapping)) return {{Verdict::Proved}};
  Mapping other = renamed(mapping);
  Facts pair = inside(inside(facts, mapping), other);
  for (size_t i = 0; i < mapping.results.size(); ++i)
    pair = pair.assuming(eq(mapping.results[i], other.results[i]));
  std::vector<Expr> same;
  for (size_t i = 0; i < mapping.domain.size(); ++i)
    same.push_back(eq(mapping.domain[i].var, other.domain[i].var));
  Answer answer = pair.prove(allOf(same));
  if (answer) return {answer};
  if (!answer.refuted()) return enumerateCollisions(mapping);
  Witness second;
  for (size_t i = 0; i < mapping.domain.size(); ++i) {
    second.values.emplace_back(mapping.domain[i].var,
                               answer.witness.evaluate(other.domain[i].var).value_or(0));
  }
  return collision(mapping, answer.witness, second);
}

std::optional<Preimage> invert(const Facts& facts, const Mapping& mapping, const std::vector<Expr>& target) {
  if (!roundTrips(facts, mapping)) return std::nullopt;
  return preimage(facts, mapping, target);
}

std::optional<Expr> imageCondition(const Facts& facts, const Mapping& mapping,
                                   const std::vector<Expr>& target) {
  if (readsMemory(mapping.guard) || std::ranges::any_of(mapping.results, readsMemory)) return std::nullopt;
  // The target may be written over another instance of the same loops.
  Mapping source = renamed(mapping);
  Expr condition = preimage(facts, source, target).condition;
  if (facts.prove(condition)) return boolImm(true);
  // The condition is never true too often, but it must be shown to miss no point.
  Facts reached = inside(facts, source);
  for (size_t i = 0; i < target.size(); ++i) reached = reached.assuming(eq(source.results[i], target[i]));
  return reached.prove(condition) ? std::optional(condition) : std::nullopt;
}

Answer isOnto(const Facts& facts, const Mapping& mapping, const std::vector<Range>& box) {
  Facts here = facts;
  std::vector<Expr> target;
  for (size_t i = 0; i < box.size(); ++i) {
    Var index(fmt::format("i{}", i), commonType(box[i].min.type(), box[i].extent.type()));
    here = here.with(index, box[i]);
    target.push_back(index);
  }
  Answer answer = here.prove(preimage(here, mapping, target).condition);
  if (!answer.refuted()) return answer;
  // The guess missed this point. It is a witness only if nothing else reaches it.
  VarMap<Expr> fixed;
  for (const auto& [var, value] : answer.witness.values) fixed[var] = intImm(value, var.type());
  Mapping other = renamed(mapping);
  std::vector<Expr> reaches{other.guard};
  for (size_t i = 0; i < box.size(); ++i) reaches.push_back(eq(other.results[i], target[i]));
  for (VarRange& entry : other.domain)
    entry.range = {substitute(entry.range.min, fixed), substitute(entry.range.extent, fixed)};
  return within(facts, other.domain).prove(logicalNot(substitute(allOf(reaches), fixed))) ? answer : Answer();
}

Answer staysInside(const Facts& facts, const Mapping& mapping, const std::vector<Range>& box) {
  std::vector<Expr> conditions;
  for (size_t i = 0; i < box.size(); ++i) conditions.push_back(contains(box[i], mapping.results[i]));
  return inside(facts, mapping).prove(allOf(conditions));
}

}  // namespace tirc
