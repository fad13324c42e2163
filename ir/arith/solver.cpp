#include "tirc/ir/arith/solver.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "tirc/ir/arith/linear.h"
#include "tirc/ir/build.h"

namespace tirc::arith {
namespace {

/// In rows visited: a few tens of milliseconds.
constexpr int64_t kBudget = 300000;
struct OutOfBudget {};

struct System {
  std::vector<Interval> bounds;
  std::vector<Row> rows;
};

int64_t coefficientOf(const Row& row, int unknown) {
  for (const Row::Cell& cell : row.cells) {
    if (cell.unknown == unknown) return cell.coefficient;
  }
  return 0;
}

int64_t valueOf(const Row& row, const Model& model) {
  int64_t value = row.constant;
  for (const auto& [unknown, coefficient] : row.cells)
    value = checkedAdd(value, checkedMul(coefficient, model[unknown]));
  return value;
}

Interval rangeOf(const Row& row, const System& system, int without = -1) {
  Interval range = Interval::point(row.constant);
  for (const auto& [unknown, coefficient] : row.cells) {
    if (unknown != without) range = range + system.bounds[unknown] * Interval::point(coefficient);
  }
  return range;
}

uint64_t widthOf(Interval range) {
  return range.isBounded() ? static_cast<uint64_t>(range.high) - static_cast<uint64_t>(range.low)
                           : UINT64_MAX;
}

/// Turns an unknown's bounds into rows, before it is eliminated.
void releaseBounds(System& system, int unknown) {
  Interval range = std::exchange(system.bounds[unknown], Interval());
  if (range.hasLow()) system.rows.push_back({.cells = {{unknown, 1}}, .constant = -range.low});
  if (range.hasHigh()) system.rows.push_back({.cells = {{unknown, -1}}, .constant = range.high});
}

enum class Progress : uint8_t { None, Some, Contradiction };

/// Drops fixed unknowns and divides by the common factor. False if no integers satisfy the row.
bool normalize(Row& row, const System& system) {
  int64_t common = 0;
  llvm::erase_if(row.cells, [&](const Row::Cell& cell) {
    Interval range = system.bounds[cell.unknown];
    if (range.isPoint()) {
      row.constant = checkedAdd(row.constant, checkedMul(cell.coefficient, range.low));
    } else if (common != 1) {
      common = std::gcd(common, cell.coefficient);
    }
    return range.isPoint();
  });
  if (common <= 1) return true;
  if (row.isEquation && row.constant % common != 0) return false;
  for (Row::Cell& cell : row.cells) cell.coefficient /= common;
  row.constant = floorDiv(row.constant, common);
  return true;
}

/// Narrows each unknown to what the row leaves it.
Progress propagate(const Row& row, System& system) {
  Progress progress = Progress::None;
  for (const auto& [unknown, coefficient] : row.cells) {
    Interval rest = rangeOf(row, system, unknown);
    Interval term = -(row.isEquation ? rest : Interval{.high = rest.high});
    if (coefficient < 0) term = -term;
    int64_t size = std::abs(coefficient);
    Interval& range = system.bounds[unknown];
    Interval narrowed = intersection(range, {-floorDiv(-term, size).high, floorDiv(term, size).high});
    if (narrowed.isEmpty()) return Progress::Contradiction;
    if (!range.within(narrowed)) progress = Progress::Some;
    range = narrowed;
  }
  return progress;
}

/// With `step * high + low == 0`, `low` is a multiple of `step`. If its range holds only one, the equation
/// falls into two.
Progress cutDigits(size_t index, System& system) {
  const Row row = system.rows[index];
  llvm::SmallVector<int64_t, 6> sizes;
  for (const Row::Cell& cell : row.cells) sizes.push_back(std::abs(cell.coefficient));
  std::sort(sizes.rbegin(), sizes.rend());
  int64_t step = 0;
  for (int64_t size : sizes) {
    if (step != 0 && size % step == 0) continue;
    step = std::gcd(step, size);
    if (step == 1) break;
    Row high{.isEquation = true};
    Row low{.constant = row.constant, .isEquation = true};
    for (const Row::Cell& cell : row.cells) (cell.coefficient % step == 0 ? high : low).cells.push_back(cell);
    Interval range = rangeOf(low, system);
    if (low.cells.empty() || !range.isBounded()) continue;
    Interval multiples{ceilDiv(range.low, step), floorDiv(range.high, step)};
    if (multiples.isEmpty()) return Progress::Contradiction;
    if (!multiples.isPoint()) continue;
    high.constant = checkedMul(multiples.low, step);
    low.constant = checkedAdd(low.constant, -high.constant);
    system.rows[index] = std::move(high);
    system.rows.push_back(std::move(low));
    return Progress::Some;
  }
  return Progress::None;
}

/// 1 or -1 if the rows' cells are equal or opposite, and otherwise 0.
int parallelSign(const Row& a, const Row& b) {
  if (a.cells.size() != b.cells.size() || a.cells.empty()) return 0;
  int sign = a.cells[0].coefficient == b.cells[0].coefficient ? 1 : -1;
  for (size_t i = 0; i < a.cells.size(); ++i) {
    if (a.cells[i].unknown != b.cells[i].unknown || a.cells[i].coefficient != sign * b.cells[i].coefficient)
      return 0;
  }
  return sign;
}

/// Keeps the tighter of parallel inequalities, and makes an equation of opposite ones that meet.
Progress mergeParallel(std::vector<Row>& rows) {
  Progress progress = Progress::None;
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = rows.size() - 1; j > i && !rows[i].isEquation; --j) {
      int sign = rows[j].isEquation ? 0 : parallelSign(rows[i], rows[j]);
      if (sign == 0) continue;
      if (sign > 0) {
        rows[i].constant = std::min(rows[i].constant, rows[j].constant);
      } else {
        int64_t gap = checkedAdd(rows[i].constant, rows[j].constant);
        if (gap < 0) return Progress::Contradiction;
        if (gap > 0) continue;
        rows[i].isEquation = true;
        progress = Progress::Some;
      }
      rows.erase(rows.begin() + j);
    }
  }
  return progress;
}

class Solver {
 public:
  /// Depth-first over the disjunctions in `pending` that the models violate.
  std::optional<Model> search(System system, std::vector<const Formula*> pending, const Formula& added) {
    addConjuncts(added, system, pending);
    std::optional<Model> model = solveConjunction(system);
    if (!model) return model;
    auto violated = std::find_if(pending.begin(), pending.end(), [&](auto* f) { return !holds(*f, *model); });
    if (violated == pending.end()) return model;
    const Formula* choice = *violated;
    pending.erase(violated);
    for (const Formula& part : choice->parts) {
      if (std::optional<Model> found = search(system, pending, part)) return found;
    }
    return std::nullopt;
  }

 private:
  using Definition = std::pair<int, Row>;

  static void addConjuncts(const Formula& formula, System& system, std::vector<const Formula*>& pending) {
    if (formula.kind == Formula::Kind::Constraint) {
      system.rows.push_back(formula.row);
    } else if (formula.kind == Formula::Kind::Any && formula.parts.size() != 1) {
      pending.push_back(&formula);
    } else {
      for (const Formula& part : formula.parts) addConjuncts(part, system, pending);
    }
  }

  static bool holds(const Formula& formula, const Model& model) {
    auto partHolds = [&](const Formula& part) { return holds(part, model); };
    if (formula.kind == Formula::Kind::All)
      return std::all_of(formula.parts.begin(), formula.parts.end(), partHolds);
    if (formula.kind == Formula::Kind::Any)
      return std::any_of(formula.parts.begin(), formula.parts.end(), partHolds);
    int64_t value = valueOf(formula.row, model);
    return formula.row.isEquation ? value == 0 : value >= 0;
  }

  void spend(size_t rows) {
    budget_ -= static_cast<int64_t>(rows) + 1;
    if (budget_ < 0) throw OutOfBudget();
  }

  /// The cheap reasoning, until it stalls. False on a contradiction.
  bool tighten(System& system) {
    constexpr int kMostNarrowings = 4;
    bool again = true;
    for (int round = 0; again; ++round) {
      spend(system.rows.size());
      again = false;
      for (size_t index = 0; index < system.rows.size(); ++index) {
        Row& row = system.rows[index];
        if (!normalize(row, system)) return false;
        Interval range = rangeOf(row, system);
        if (range.high < 0 || (row.isEquation && range.low > 0)) return false;
        bool isRedundant = row.isEquation ? row.cells.empty() : range.low >= 0;
        Progress narrowed = isRedundant ? Progress::None : propagate(row, system);
        if (narrowed == Progress::Contradiction) return false;
        again = again || (narrowed == Progress::Some && round < kMostNarrowings);
        if (isRedundant || row.cells.size() == 1) {
          std::swap(row, system.rows.back());
          system.rows.pop_back();
          --index;
        } else if (row.isEquation) {
          Progress cut = cutDigits(index, system);
          if (cut == Progress::Contradiction) return false;
          again = again || cut == Progress::Some;
        }
      }
      Progress merged = again ? Progress::None : mergeParallel(system.rows);
      if (merged == Progress::Contradiction) return false;
      again = again || merged == Progress::Some;
    }
    return true;
  }

  /// Solves an equation for one unknown, or, where no coefficient is 1, takes a step of Euclid's algorithm.
  static Definition eliminateEquation(System& system, const Row& equation) {
    auto rank = [&](const Row::Cell& cell) {
      return std::pair(std::abs(cell.coefficient), ~widthOf(system.bounds[cell.unknown]));
    };
    auto [unknown, pivot] = *std::min_element(equation.cells.begin(), equation.cells.end(),
                                              [&](auto& a, auto& b) { return rank(a) < rank(b); });
    Row value{.constant = -floorDiv(equation.constant, pivot)};
    for (const auto& [other, coefficient] : equation.cells) {
      int64_t nearest = floorDiv(checkedAdd(checkedMul(coefficient, 2), pivot), checkedMul(pivot, 2));
      if (other != unknown && nearest != 0) value.cells.push_back({other, -nearest});
    }
    if (std::abs(pivot) != 1) {
      value.cells.push_back({static_cast<int>(system.bounds.size()), 1});
      system.bounds.emplace_back();
    }
    releaseBounds(system, unknown);
    Row change = value;
    change.add(Row::of(unknown), -1);
    for (Row& row : system.rows) row.add(change, coefficientOf(row, unknown));
    return {unknown, std::move(value)};
  }

  std::optional<Model> solveConjunction(System system) {
    size_t count = system.bounds.size();
    std::vector<Definition> definitions;
    std::optional<Model> model;
    while (!model) {
      if (!tighten(system)) return std::nullopt;
      const Row* equation = nullptr;
      for (const Row& row : system.rows) {
        // An equation under Euclid's algorithm holds the newest unknown, and must be finished first.
        auto rank = [&](const Row& r) { return std::pair(r.cells.back().unknown < count, r.cells.size()); };
        if (row.isEquation && (!equation || rank(row) < rank(*equation))) equation = &row;
      }
      if (equation) {
        definitions.push_back(eliminateEquation(system, Row(*equation)));
        continue;
      }
      model = solveInequalities(system);
      if (!model) return model;
    }
    for (auto definition = definitions.rbegin(); definition != definitions.rend(); ++definition) {
      (*model)[definition->first] = valueOf(definition->second, *model);
    }
    model->resize(count);
    return model;
  }

  /// The unknown whose elimination is exact, if any is, and adds the fewest rows.
  static int cheapestUnknown(const System& system) {
    struct Tally {
      int64_t lower = 0;
      int64_t upper = 0;
      int64_t largestLower = 0;
      int64_t largestUpper = 0;
    };
    std::vector<Tally> tallies(system.bounds.size());
    for (const Row& row : system.rows) {
      for (const auto& [unknown, coefficient] : row.cells) {
        Tally& tally = tallies[unknown];
        ++(coefficient > 0 ? tally.lower : tally.upper);
        int64_t& largest = coefficient > 0 ? tally.largestLower : tally.largestUpper;
        largest = std::max(largest, std::abs(coefficient));
      }
    }
    int best = -1;
    std::pair<int64_t, int64_t> lowest;
    for (int unknown = 0; unknown < tallies.size(); ++unknown) {
      const Tally& tally = tallies[unknown];
      if (tally.lower + tally.upper == 0) continue;
      std::pair cost(std::max<int64_t>(std::min(tally.largestLower, tally.largestUpper), 1),
                     (tally.lower + 1) * (tally.upper + 1));
      if (best < 0 || cost < lowest) std::tie(best, lowest) = std::pair(unknown, cost);
    }
    return best;
  }

  /// Fourier-Motzkin elimination. Every point of the dark shadow has an integer above it.
  System shadow(const System& system, int unknown, bool dark) {
    System projected{system.bounds};
    for (const Row& lower : system.rows) {
      int64_t a = coefficientOf(lower, unknown);
      if (a == 0) projected.rows.push_back(lower);
      if (a <= 0) continue;
      spend(system.rows.size());
      for (const Row& upper : system.rows) {
        int64_t b = -coefficientOf(upper, unknown);
        if (b <= 0) continue;
        Row combined{.constant = dark ? -checkedMul(a - 1, b - 1) : 0};
        combined.add(lower, b);
        combined.add(upper, a);
        projected.rows.push_back(std::move(combined));
      }
    }
    return projected;
  }

  /// Gives the unknown a value that satisfies all rows, if the model leaves it one.
  static bool lift(const System& system, int unknown, Model& model) {
    Interval allowed;
    model[unknown] = 0;
    for (const Row& row : system.rows) {
      int64_t coefficient = coefficientOf(row, unknown);
      if (coefficient > 0) allowed.low = std::max(allowed.low, ceilDiv(-valueOf(row, model), coefficient));
      if (coefficient < 0) allowed.high = std::min(allowed.high, floorDiv(valueOf(row, model), -coefficient));
    }
    if (!allowed.isEmpty()) model[unknown] = std::clamp<int64_t>(0, allowed.low, allowed.high);
    return !allowed.isEmpty();
  }

  std::optional<Model> solveInequalities(const System& system) {
    Model smallest;
    for (Interval range : system.bounds) smallest.push_back(std::clamp<int64_t>(0, range.low, range.high));
    auto satisfied = [&](const Row& row) { return valueOf(row, smallest) >= 0; };
    if (std::all_of(system.rows.begin(), system.rows.end(), satisfied)) return smallest;

    int unknown = cheapestUnknown(system);
    System released = system;
    releaseBounds(released, unknown);
    std::optional<Model> model = solveConjunction(shadow(released, unknown, false));
    if (!model || lift(released, unknown, *model)) return model;
    model = solveConjunction(shadow(released, unknown, true));
    if (model && lift(released, unknown, *model)) return model;
    return solveNearBounds(system, released, unknown);
  }

  /// A solution outside the dark shadow lies just above one of the unknown's lower bounds. Where some
  /// unknown has fewer values than there are such planes, its range is halved instead.
  std::optional<Model> solveNearBounds(const System& system, const System& released, int unknown) {
    int64_t largestUpper = 1;
    uint64_t planes = 0;
    int narrowest = unknown;
    for (const Row& row : system.rows) {
      int64_t coefficient = coefficientOf(row, unknown);
      largestUpper = std::max(largestUpper, -coefficient);
      planes += std::max<int64_t>(coefficient - 1, 0);
      for (const Row::Cell& cell : row.cells) {
        uint64_t width = widthOf(system.bounds[cell.unknown]);
        if (coefficient != 0 && width > 0 && width < widthOf(system.bounds[narrowest]))
          narrowest = cell.unknown;
      }
    }
    if (Interval range = system.bounds[narrowest]; widthOf(range) > 0 && widthOf(range) <= planes) {
      int64_t middle = range.low + (range.high - range.low) / 2;
      for (Interval half : {Interval{range.low, middle}, Interval{middle + 1, range.high}}) {
        System branch = system;
        branch.bounds[narrowest] = half;
        if (std::optional<Model> model = solveConjunction(std::move(branch))) return model;
      }
      return std::nullopt;
    }
    for (const Row& lower : released.rows) {
      int64_t a = coefficientOf(lower, unknown);
      if (a <= 0) continue;
      int64_t farthest = floorDiv(checkedMul(a, largestUpper) - a - largestUpper, largestUpper);
      for (int64_t offset = 0; offset <= farthest; ++offset) {
        System branch = system;
        branch.rows.push_back({lower.cells, lower.constant - offset, true});
        if (std::optional<Model> model = solveConjunction(std::move(branch))) return model;
      }
    }
    return std::nullopt;
  }

  int64_t budget_ = kBudget;
};

}  // namespace

void Row::add(const Row& other, int64_t scale) {
  if (scale == 0) return;
  constant = checkedAdd(constant, checkedMul(other.constant, scale));
  Cell* place = cells.begin();
  for (const auto& [unknown, coefficient] : other.cells) {
    while (place != cells.end() && place->unknown < unknown) ++place;
    if (place == cells.end() || place->unknown != unknown) place = cells.insert(place, {unknown, 0});
    place->coefficient = checkedAdd(place->coefficient, checkedMul(coefficient, scale));
    if (place->coefficient == 0) place = cells.erase(place);
  }
}

Satisfiability solve(const std::vector<Interval>& bounds, const Formula& formula, Model& model) try {
  if (std::any_of(bounds.begin(), bounds.end(), [](Interval range) { return range.isEmpty(); })) {
    return Satisfiability::Unsatisfiable;
  }
  std::optional<Model> found = Solver().search({bounds}, {}, formula);
  if (!found) return Satisfiability::Unsatisfiable;
  model = std::move(*found);
  return Satisfiability::Satisfiable;
} catch (const OutOfBudget&) {
  return Satisfiability::GaveUp;
}

}  // namespace tirc::arith
