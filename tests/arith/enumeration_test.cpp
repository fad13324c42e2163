// The index arithmetic against enumeration of small domains.

#include <algorithm>
#include <map>
#include <random>

#include "support/catch.h"
#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"

using namespace tirc;

namespace {

using Point = std::map<NodeId, int64_t>;

int64_t floored(int64_t a, int64_t b) { return b == 0 ? 0 : (a - ((a % b) + b) % b) / b; }

/// Written apart from the folder in build.cpp, which the code under test uses.
int64_t valueAt(const Expr& expr, const Point& point) {
  if (expr.constant()) return *expr.constant();
  if (const auto* var = expr.as<VarNode>()) return point.at(var->id);
  int64_t a = valueAt(expr[0], point);
  int64_t b = expr.operands().size() > 1 ? valueAt(expr[1], point) : 0;
  auto wrapped = [&](int64_t value) { return expr.type() == kInt32 ? static_cast<int32_t>(value) : value; };
  switch (expr.op()) {
    case Op::Add: return wrapped(a + b);
    case Op::Sub: return wrapped(a - b);
    case Op::Mul: return wrapped(static_cast<int64_t>(static_cast<uint64_t>(a) * b));
    case Op::FloorDiv: return floored(a, b);
    case Op::FloorMod: return b == 0 ? 0 : a - floored(a, b) * b;
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::BitXor: return a ^ b;
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    case Op::Ge: return a >= b;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Not: return a == 0;
    case Op::Cast: return wrapped(a);
    case Op::Select: return a != 0 ? b : valueAt(expr[2], point);
    default: internalError("an operator that the generator never makes");
  }
}

/// A random nest of three loops, some with bounds that depend on the ones outside.
class Nest {
 public:
  explicit Nest(unsigned seed) : random_(seed) {
    for (const char* name : {"i", "j", "k"}) {
      bool isTriangular = !domain.empty() && pick(0, 5) == 0;
      Expr extent = isTriangular ? domain.back().var + pick(0, 3) : intImm(pick(1, 9));
      domain.push_back({Var(name, kInt32), {intImm(pick(0, 3) == 0 ? pick(-3, 3) : 0), extent}});
    }
    guard = pick(0, 2) == 0 ? condition(1) : boolImm(true);
    facts = within(Facts(), domain).assuming(guard);
    addPoints({});
  }

  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

  Expr integer(int depth) {
    if (depth == 0) return pick(0, 5) == 0 ? intImm(pick(-4, 12)) : Expr(domain[pick(0, 2)].var);
    Expr a = integer(depth - 1);
    constexpr int kSteps[] = {2, 3, 4, 4, 6, 8, 12, 16, -2};
    int step = kSteps[pick(0, 8)];
    switch (pick(0, 17)) {
      case 0: return a - integer(depth - 1);
      case 1: return minOf(a, integer(depth - 1));
      case 2: return maxOf(a, integer(depth - 1));
      case 3: return a * integer(0);
      case 4: return floorDiv(a, integer(0));
      case 5: return floorMod(a, integer(0));
      case 6: return select(condition(0), a, integer(0));
      case 7: return pick(0, 1) == 0 ? a * 1103515245 : binary(Op::BitXor, a, integer(0));
      case 8: return cast(kInt32, floorDiv(cast(kInt64, a) * step, 3));
      case 9: return floorDiv(a, step) * step + floorMod(a, step);
      case 10:
      case 11: return floorDiv(a, step);
      case 12:
      case 13: return floorMod(a, step);
      default: return a * step + integer(depth - 1);
    }
  }

  Expr condition(int depth) {
    if (depth > 0 && pick(0, 2) == 0)
      return binary(pick(0, 1) == 0 ? Op::And : Op::Or, condition(depth - 1), condition(depth - 1));
    auto op = static_cast<Op>(static_cast<int>(Op::Eq) + pick(0, 5));
    Expr left = integer(depth + 1);
    return binary(op, left, pick(0, 1) == 0 ? integer(depth) : intImm(pick(-20, 60)));
  }

  /// Fuses, splits and permutes the loops, as schedules do.
  std::vector<Expr> digits() {
    std::vector<std::pair<Expr, int64_t>> parts;
    for (const auto& [var, range] : domain)
      parts.emplace_back(var - range.min, within({}, domain).bounds(var).high + 4);
    for (int step = pick(1, 4); step > 0; --step) {
      std::swap(parts[pick(0, static_cast<int>(parts.size()) - 1)], parts.back());
      auto [value, size] = parts.back();
      parts.pop_back();
      if (!parts.empty() && pick(0, 1) == 0) {
        parts[0] = {parts[0].first * size + value, parts[0].second * size};
      } else {
        int factor = pick(2, 6);
        parts.emplace_back(floorDiv(value, factor), ceilDiv(size, factor));
        parts.emplace_back(floorMod(value, factor), factor);
      }
    }
    std::vector<Expr> results;
    for (const auto& part : parts) results.push_back(part.first);
    return results;
  }

  Domain domain;
  Expr guard;
  Facts facts;
  std::vector<Point> points;

 private:
  void addPoints(Point point) {
    if (point.size() == domain.size()) {
      if (valueAt(guard, point) != 0) points.push_back(point);
      return;
    }
    const auto& [var, range] = domain[point.size()];
    int64_t first = valueAt(range.min, point);
    for (int64_t value = first, end = first + valueAt(range.extent, point); value < end; ++value) {
      point[var.id()] = value;
      addPoints(point);
    }
  }

  std::mt19937 random_;
};

/// Set TIRC_ARITH_ROUNDS for a longer run.
unsigned rounds() {
  const char* given = std::getenv("TIRC_ARITH_ROUNDS");
  return given ? std::stoul(given) : 300;
}

std::vector<int64_t> valuesAt(const std::vector<Expr>& exprs, const Point& point) {
  std::vector<int64_t> values;
  for (const Expr& expr : exprs) values.push_back(valueAt(expr, point));
  return values;
}

}  // namespace

TEST_CASE("simplification, bounds and congruences hold at every point") {
  for (unsigned seed = 0; seed < rounds(); ++seed) {
    Nest nest(seed);
    Expr expr = nest.integer(3);
    Expr simple = nest.facts.simplify(expr);
    Interval bounds = nest.facts.bounds(expr);
    Congruence congruence = nest.facts.congruence(expr);
    Facts outer = within(Facts(), {nest.domain[0]});
    Bounds relaxed = relax(outer, expr, {nest.domain[1], nest.domain[2]}, {nest.guard});
    INFO(seed << ": " << toText(expr) << " => " << toText(simple) << " where " << toText(nest.guard));
    REQUIRE(std::all_of(nest.points.begin(), nest.points.end(), [&](const Point& point) {
      int64_t value = valueAt(expr, point);
      int64_t offset = value - congruence.remainder;
      return valueAt(simple, point) == value && Interval::point(value).within(bounds) &&
             (congruence.modulus == 0 ? offset : offset % congruence.modulus) == 0;
    }));
    INFO("relaxed to " << (relaxed.low ? toText(relaxed.low) : "") << " .. "
                       << (relaxed.high ? toText(relaxed.high) : ""));
    REQUIRE(std::all_of(nest.points.begin(), nest.points.end(), [&](const Point& point) {
      int64_t value = valueAt(expr, point);
      return (!relaxed.low || valueAt(relaxed.low, point) <= value) &&
             (!relaxed.high || value <= valueAt(relaxed.high, point));
    }));
  }
}

TEST_CASE("a claim is proved only if it holds, and refuted only by a counterexample") {
  unsigned undecided = 0;
  for (unsigned seed = 0; seed < rounds(); ++seed) {
    Nest nest(seed);
    Expr claim = nest.condition(2);
    if (seed % 2 == 0 && !nest.points.empty()) {
      Expr value = nest.integer(3);
      int64_t highest = valueAt(value, nest.points[0]);
      for (const Point& point : nest.points) highest = std::max(highest, valueAt(value, point));
      claim = le(value, highest);
    }
    INFO(seed << ": " << toText(claim) << " where " << toText(nest.guard));
    bool holds = std::all_of(nest.points.begin(), nest.points.end(),
                             [&](const Point& p) { return valueAt(claim, p) != 0; });
    Answer answer = nest.facts.prove(claim);
    if (answer) REQUIRE(holds);
    if (answer.refuted()) REQUIRE(answer.witness.evaluate(claim) == 0);
    undecided += holds && !answer ? 1 : 0;
  }
  CHECK(undecided <= rounds() / 20);
}

TEST_CASE("splits, fusions and permutations are found injective and are inverted") {
  unsigned missed = 0;
  for (unsigned seed = 0; seed < rounds(); ++seed) {
    Nest nest(seed);
    Mapping mapping{nest.domain, {}, nest.digits()};
    INFO(seed << ": " << toText(mapping.results));
    REQUIRE(isInjective({}, mapping));
    std::vector<Expr> target;
    Facts facts;
    for (const Expr& result : mapping.results) {
      target.push_back(Var("t", kInt32));
      facts = facts.with(Var::from(target.back()),
                         rangeOf(intImm(within({}, nest.domain).bounds(result).high + 1)));
    }
    std::optional<Preimage> inverse = invert(facts, mapping, target);
    missed += inverse ? 0 : 1;
    if (!inverse) continue;
    std::vector<Var> vars = variablesOf(nest.domain);
    auto comesBack = [&](const Point& point) {
      Point image;
      for (size_t i = 0; i < target.size(); ++i)
        image[Var::from(target[i]).id()] = valueAt(mapping.results[i], point);
      return valueAt(inverse->condition, image) == 1 &&
             valuesAt(inverse->point, image) == valuesAt({vars.begin(), vars.end()}, point);
    };
    REQUIRE(std::all_of(nest.points.begin(), nest.points.end(), comesBack));
  }
  CHECK(missed <= rounds() / 50);
}

TEST_CASE("injectivity agrees with counting the images") {
  for (unsigned seed = 0; seed < rounds(); ++seed) {
    Nest nest(seed);
    Mapping mapping{nest.domain, nest.guard, {nest.integer(2), nest.integer(1), nest.integer(1)}};
    std::map<std::vector<int64_t>, int> images;
    for (const Point& point : nest.points) ++images[valuesAt(mapping.results, point)];
    INFO(seed << ": " << toText(mapping.results) << " where " << toText(nest.guard));
    if (isInjective({}, mapping)) REQUIRE(images.size() == nest.points.size());
  }
}

TEST_CASE("loops fused over symbolic extents stay in range and are undone") {
  Var rows("rows", kInt64);
  Var columns("columns", kInt64);
  Buffer array({.name = "A", .type = kFloat32, .shape = {rows, columns}});
  Facts sizes(Function{.params = {{Var("a", kHandle), array}}, .body = noOp()});
  Var outer("outer", kInt64);
  Var inner("inner", kInt64);
  Expr fused = outer * 8 + inner;
  Mapping mapping{domainOf({outer, inner}, {ceilDiv(rows * columns, 8), intImm(8)}),
                  lt(fused, rows * columns),
                  {floorDiv(fused, columns), floorMod(fused, columns)}};
  CHECK(staysInside(sizes, mapping, wholeRegion(array).ranges));
  CHECK(isOnto(sizes, mapping, wholeRegion(array).ranges));
  CHECK(isInjective(sizes, mapping));
  mapping.guard = {};
  CHECK_FALSE(staysInside(sizes, mapping, wholeRegion(array).ranges));
}

TEST_CASE("arithmetic that wraps is not simplified as if it did not") {
  Var data("x", kInt32);
  CHECK_FALSE(equal(Facts().simplify(floorDiv(data * 4, 4)), data));
  CHECK_FALSE(Facts().prove(gt(data + 1, data)));
  CHECK(equal(Facts().with(data, rangeOf(intImm(1000))).simplify(floorDiv(data * 4, 4)), data));
}
