// Facts::prove: encodes the facts and the negated claim for the solver, and checks its models.

#include <algorithm>
#include <map>
#include <set>

#include "tirc/ir/arith/normalizer.h"
#include "tirc/ir/arith/solver.h"
#include "tirc/ir/build.h"

namespace tirc {

using namespace arith;

namespace {

/// A formula over sums of atoms. A leaf says that its sum is zero, or not negative.
struct Claim {
  Formula::Kind kind = Formula::Kind::All;
  Linear sum;
  bool isEquation = false;
  std::vector<Claim> parts;
};

Claim nonNegative(Linear sum) { return {Formula::Kind::Constraint, std::move(sum)}; }
Claim zero(Linear sum) { return {Formula::Kind::Constraint, std::move(sum), true}; }
Claim all(std::vector<Claim> parts) { return {.kind = Formula::Kind::All, .parts = std::move(parts)}; }
Claim any(std::vector<Claim> parts) { return {.kind = Formula::Kind::Any, .parts = std::move(parts)}; }

struct StructuralOrder {
  bool operator()(const AtomPtr& a, const AtomPtr& b) const { return compare(*a, *b) < 0; }
  bool operator()(const Linear& a, const Linear& b) const { return compare(a, b) < 0; }
};

class Encoder {
 public:
  explicit Encoder(const Facts& facts) : normalizer_(facts) {}

  void require(const Expr& condition, bool truth) { require(claimOf(condition, truth)); }

  void require(Claim claim) {
    declareAtoms(claim);
    claims_.push_back(std::move(claim));
  }

  /// The variables that the requirements so far mention.
  const std::vector<Var>& variables() const { return variables_; }

  Satisfiability solve(Witness& witness) {
    relateProducts();
    Formula formula;
    for (auto& [source, cuts] : cuts_) cutIntoDigits(source, cuts);
    for (const auto& [source, digits] : digitSums_) {
      Row equation = rowOf(source);
      equation.add(digits, -1);
      equation.isEquation = true;
      formula.parts.push_back({Formula::Kind::Constraint, std::move(equation)});
    }
    for (const Claim& claim : claims_) formula.parts.push_back(formulaOf(claim));
    Model model;
    Satisfiability result = arith::solve(bounds_, formula, model);
    if (result != Satisfiability::Satisfiable) return result;
    for (const auto& [atom, unknown] : unknowns_) {
      if (atom->leaf.as<VarNode>()) witness.values.emplace_back(Var::from(atom->leaf), model[unknown]);
    }
    return result;
  }

 private:
  /// For one source, each divisor and the row that equals `source // divisor`.
  using Cuts = std::map<int64_t, Row>;

  Claim claimOf(const Expr& condition, bool truth) {
    if (condition.constant()) return condition.is(truth) ? all({}) : any({});
    Op op = condition.op();
    if (op == Op::Not) return claimOf(condition[0], !truth);
    if (op == Op::And || op == Op::Or) {
      std::vector<Claim> parts{claimOf(condition[0], truth), claimOf(condition[1], truth)};
      return (op == Op::And) == truth ? all(std::move(parts)) : any(std::move(parts));
    }
    if (std::optional<Inequalities> sums =
            normalizer_.inequalities(op == Op::Ne ? logicalNot(condition) : condition)) {
      const Linear& sum = sums->front();
      if (sums->size() == 1) return nonNegative(truth ? sum : Linear(-1) - sum);
      return truth == (op == Op::Eq) ? zero(sum) : any({nonNegative(Linear(-1) - sum), nonNegative(sum - 1)});
    }
    Linear flag = std::make_shared<const Atom>(Atom{.leaf = condition, .bounds = {0, 1}});
    return zero(flag - (truth ? 1 : 0));
  }

  void declareAtoms(const Claim& claim) {
    declareAtoms(claim.sum);
    for (const Claim& part : claim.parts) declareAtoms(part);
  }

  void declareAtoms(const Linear& sum) {
    for (const Term& term : sum.terms) declare(term.atom);
  }

  int newUnknown(Interval range) {
    bounds_.push_back(range);
    return static_cast<int>(bounds_.size()) - 1;
  }

  void declare(const AtomPtr& atom) {
    if (atom->kind == AtomKind::Digit) {
      declareAtoms(atom->left);
      Cuts& cuts = cuts_[atom->left];
      cuts[atom->divisor];
      if (atom->modulus != 0) cuts[checkedMul(atom->divisor, atom->modulus)];
      return;
    }
    if (auto known = unknowns_.find(atom); known != unknowns_.end()) {
      bounds_[known->second] = intersection(bounds_[known->second], atom->bounds);
      return;
    }
    unknowns_[atom] = newUnknown(atom->bounds);
    Linear self = atom;
    switch (atom->kind) {
      case AtomKind::Leaf: return defineLeaf(atom);
      case AtomKind::Product:
        for (const AtomPtr& factor : atom->factors) declare(factor);
        return products_.push_back(atom);
      case AtomKind::Min:
      case AtomKind::Max: {
        int64_t sign = atom->kind == AtomKind::Min ? 1 : -1;
        Linear left = (atom->left - self) * sign;
        Linear right = (atom->right - self) * sign;
        return require(all({nonNegative(left), nonNegative(right), any({zero(left), zero(right)})}));
      }
      default: return defineDivision(atom);
    }
  }

  void defineLeaf(const AtomPtr& atom) {
    const Expr& leaf = atom->leaf;
    for (const Var& var : variablesOf(leaf)) {
      if (std::find(variables_.begin(), variables_.end(), var) == variables_.end()) variables_.push_back(var);
    }
    if (leaf.as<VarNode>()) {
      // The atom may date from before a guard narrowed its variable.
      if (!leaf.type().isInteger()) return;
      Interval& range = bounds_[unknowns_[atom]];
      range = intersection(range, normalizer_.exact(leaf).bounds());
    } else if ((leaf.op() == Op::Select || leaf.op() == Op::IfThenElse) && isIndexType(leaf.type())) {
      auto arm = [&](bool truth) {
        return all({claimOf(leaf[0], truth), zero(normalizer_.exact(leaf[truth ? 1 : 2]) - atom)});
      };
      require(any({arm(true), arm(false)}));
    }
  }

  /// `left == quotient * right + remainder` with `0 <= remainder < right`, where `right` is positive.
  void defineDivision(const AtomPtr& atom) {
    bool isQuotient = atom->kind == AtomKind::Quotient;
    Linear quotient = isQuotient ? Linear(atom) : normalizer_.divide(atom->left, atom->right);
    Linear remainder = isQuotient ? normalizer_.remainder(atom->left, atom->right) : Linear(atom);
    Claim definition = all({zero(quotient * atom->right + remainder - atom->left), nonNegative(remainder),
                            nonNegative(atom->right - remainder - 1)});
    if (normalizer_.isNonNegative(atom->right - 1)) return require(std::move(definition));
    require(any({std::move(definition), nonNegative(atom->right * -1)}));
  }

  /// Products are opaque but for this: with m >= 0, `a * m` and `b * m` are equal when a and b are, and
  /// otherwise at least m apart in the same order.
  void requireMonotone(const Linear& a, const Linear& b, const Linear& m) {
    if (m.bounds().low < 0) return;
    Linear gap = (a - b) * m;
    require(any({all({zero(a - b), zero(gap)}), all({nonNegative(a - b - 1), nonNegative(gap - m)}),
                 all({nonNegative(b - a - 1), nonNegative(gap * -1 - m)})}));
  }

  void relateProducts() {
    constexpr size_t kMostProducts = 24;
    for (size_t i = 0; i < std::min(products_.size(), kMostProducts); ++i) {
      const std::vector<AtomPtr> factors = products_[i]->factors;
      for (size_t kept = 0; kept < factors.size(); ++kept) {
        std::vector<AtomPtr> others = factors;
        others.erase(others.begin() + kept);
        requireMonotone(factors[kept], 0, productOf(others));
      }
      for (size_t j = 0; j < i; ++j) {
        std::vector<AtomPtr> shared;
        std::vector<AtomPtr> onlyHere;
        std::vector<AtomPtr> onlyThere = products_[j]->factors;
        for (const AtomPtr& factor : factors) {
          auto twin = std::find_if(onlyThere.begin(), onlyThere.end(),
                                   [&](auto& f) { return compare(*f, *factor) == 0; });
          (twin == onlyThere.end() ? onlyHere : shared).push_back(factor);
          if (twin != onlyThere.end()) onlyThere.erase(twin);
        }
        if (!shared.empty()) requireMonotone(productOf(onlyHere), productOf(onlyThere), productOf(shared));
      }
    }
  }

  /// Writes the source in a mixed radix, once for each chain of divisors that divide one another.
  void cutIntoDigits(const Linear& source, Cuts& cuts) {
    std::set<int64_t, std::greater<>> pending;
    for (const auto& [divisor, row] : cuts) pending.insert(divisor);
    while (!pending.empty() && *pending.begin() > 1) {
      int64_t above = *pending.begin();
      Row quotient = Row::of(newUnknown(floorDiv(source.bounds(), above)));
      cuts[above] = quotient;
      pending.erase(above);
      pending.insert(1);
      for (int64_t divisor : std::vector(pending.begin(), pending.end())) {
        if (above % divisor != 0) continue;
        Row finer = Row::of(newUnknown({0, above / divisor - 1}));
        finer.add(quotient, above / divisor);
        cuts[divisor] = quotient = finer;
        pending.erase(above = divisor);
      }
      digitSums_.emplace_back(source, quotient);
      // A digit's two cuts must come from one chain if it is to be a plain unknown; the first chain keeps 1.
      if (!firstUnits_.contains(source)) firstUnits_[source] = quotient;
      cuts[1] = firstUnits_[source];
    }
  }

  Row rowOf(const Linear& sum) {
    Row row{.constant = sum.constant};
    for (const auto& [atom, coefficient] : sum.terms) {
      if (atom->kind != AtomKind::Digit) {
        row.add(Row::of(unknowns_.at(atom)), coefficient);
        continue;
      }
      Cuts& cuts = cuts_.at(atom->left);
      row.add(cuts.at(atom->divisor), coefficient);
      if (atom->modulus != 0)
        row.add(cuts.at(atom->divisor * atom->modulus), checkedMul(-coefficient, atom->modulus));
    }
    return row;
  }

  Formula formulaOf(const Claim& claim) {
    Formula formula{claim.kind, rowOf(claim.sum)};
    formula.row.isEquation = claim.isEquation;
    for (const Claim& part : claim.parts) formula.parts.push_back(formulaOf(part));
    return formula;
  }

  Normalizer normalizer_;
  std::vector<Claim> claims_;
  std::vector<Var> variables_;
  std::vector<Interval> bounds_;
  std::map<AtomPtr, int, StructuralOrder> unknowns_;
  std::vector<AtomPtr> products_;
  std::map<Linear, Cuts, StructuralOrder> cuts_;
  std::map<Linear, Row, StructuralOrder> firstUnits_;
  std::vector<std::pair<Linear, Row>> digitSums_;
};

/// Adds the facts that are connected to the encoder's variables, and returns them as conditions.
std::vector<Expr> requireRelevantFacts(const Facts& facts, Encoder& encoder) {
  std::vector<const Facts::Entry*> unused;
  for (const Facts::Entry* entry = facts.newest(); entry; entry = entry->older.get()) {
    if (!entry->variable) unused.push_back(entry);
  }
  std::vector<Expr> used;
  for (bool grew = true; grew;) {
    grew = std::erase_if(unused, [&](const Facts::Entry* entry) {
             if (entry->condition) {
               if (!entry->condition.constant() && !usesAny(entry->condition, encoder.variables()))
                 return false;
               encoder.require(entry->condition, true);
               used.push_back(entry->condition);
               return true;
             }
             const Linear& sum = *entry->nonNegative;
             if (sum.bounds().high >= 0 && partIn(sum, encoder.variables()).isConstant()) return false;
             encoder.require(nonNegative(sum));
             used.push_back(ge(toExpr(sum, kInt64), 0));
             return true;
           }) != 0;
  }
  return used;
}

/// Gives each variable that the solver did not need the allowed value nearest to zero.
void completeWitness(const Facts& facts, Witness& witness) {
  for (const Facts::Entry* entry = facts.newest(); entry; entry = entry->older.get()) {
    if (!entry->variable) continue;
    const Atom& atom = *entry->variable;
    auto isThis = [&](const auto& value) { return value.first.same(atom.leaf); };
    if (std::any_of(witness.values.begin(), witness.values.end(), isThis)) continue;
    witness.values.emplace_back(Var::from(atom.leaf),
                                std::clamp<int64_t>(0, atom.bounds.low, atom.bounds.high));
  }
}

/// The last resort for operators that the solver cannot see into: tries every point of a small box.
Answer enumerate(const Facts& facts, const std::vector<Var>& vars, const Expr& counterexample) {
  constexpr int64_t kMostPoints = 1 << 14;
  Witness point;
  std::vector<Interval> ranges;
  int64_t count = 1;
  for (const Var& var : vars) {
    Interval range = facts.bounds(var);
    if (!range.within({-kMostPoints, kMostPoints})) return {};
    count *= range.high - range.low + 1;
    if (count > kMostPoints) return {};
    ranges.push_back(range);
    point.values.emplace_back(var, range.low);
  }
  for (; count > 0; --count) {
    std::optional<int64_t> found = point.evaluate(counterexample);
    if (!found) return {};
    if (*found) {
      completeWitness(facts, point);
      return {Verdict::Refuted, point};
    }
    for (size_t i = 0; i < vars.size() && ++point.values[i].second > ranges[i].high; ++i) {
      point.values[i].second = ranges[i].low;
    }
  }
  return {Verdict::Proved};
}

Answer proveSimplified(const Facts& facts, const Expr& claim) {
  Encoder encoder(facts);
  encoder.require(claim, false);
  Expr counterexample = both(allOf(requireRelevantFacts(facts, encoder)), logicalNot(claim));
  Witness witness;
  Satisfiability result = encoder.solve(witness);
  if (result == Satisfiability::Unsatisfiable) return {Verdict::Proved};
  // The solver takes opaque operators to be free, so its model counts only if it really is a counterexample.
  completeWitness(facts, witness);
  if (result == Satisfiability::Satisfiable && witness.evaluate(counterexample) == 1) {
    return {Verdict::Refuted, std::move(witness)};
  }
  return enumerate(facts, variablesOf(counterexample), counterexample);
}

}  // namespace

Answer Facts::prove(const Expr& claim) const try {
  if (claim && claim.type() != kBool) return {};
  Answer result{Verdict::Proved};
  for (const Expr& part : conjuncts(simplify(claim))) {
    Answer answer = proveSimplified(*this, part);
    if (answer.refuted()) return answer;
    if (!answer) result = answer;
  }
  return result;
} catch (const Overflow&) {
  return {};
}

std::optional<int64_t> Witness::evaluate(const Expr& expr) const {
  if (readsMemory(expr)) return std::nullopt;
  VarMap<Expr> constants;
  for (const Var& var : variablesOf(expr)) {
    if (var.type().isFloat()) return std::nullopt;
    auto given =
        std::find_if(values.begin(), values.end(), [&](const auto& value) { return value.first == var; });
    int64_t value = given == values.end() ? 0 : given->second;
    if (wrapToType(value, var.type()) != value) return std::nullopt;
    constants[var] = intImm(value, var.type());
  }
  return rewrite(
             substitute(expr, constants),
             [](const Expr& node) { return node.op() == Op::None ? node : refold(node, node.operands()); })
      .constant();
}

std::string Witness::describe(const std::vector<Var>& vars) const {
  std::string text;
  for (const Var& var : vars) {
    auto given =
        std::find_if(values.begin(), values.end(), [&](const auto& value) { return value.first == var; });
    if (given != values.end())
      text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", var.name(), given->second);
  }
  return text;
}

}  // namespace tirc
