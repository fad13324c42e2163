// A guard or a padding condition compares `key + reach` with a constant, where the key is fixed in one
// iteration of some loop and the reach runs over the tile inside it. Over most of the key's range the outcome
// is the same for the whole tile, so the loop's body gets a version for each stretch of that range, with the
// key clamped to the stretch in the conditions. Simplification does the rest: the interior loses its guards,
// and a tail whose key has one possible value becomes a smaller tile.
//
//   for i in range(5):                     for i in range(4):
//     for r in unroll(6):           =>       for r in unroll(6): S
//       if i * 6 + r < 28: S               for r in unroll(6): if r < 4: S

#include <llvm/ADT/STLExtras.h>

#include <set>

#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// The statements that all versions of one body may have together. Each border on the way divides it.
constexpr int64_t kSizeBudget = 1024;
constexpr int64_t kBorderDiscount = 4;
constexpr size_t kMaxKeys = 6;
constexpr uint32_t kLargestClamp = 128;
/// A border gets a version for each value of the key if it has this few, or this many around a loop.
constexpr int64_t kFewValues = 3;
constexpr int64_t kManyValues = 16;
/// Keeps the arithmetic on constants far from overflow.
constexpr Interval kModest{-(int64_t{1} << 48), int64_t{1} << 48};

/// A comparison that holds just when `sign * key + reach >= 0`.
struct Condition {
  Expr comparison;
  Expr key;
  int64_t sign = 1;
  Expr reach;
  /// The keys for which the outcome varies within the tile; empty if there are none.
  Interval mixed;
  /// How far the reach moves over one vector; 0 if the lanes agree.
  int64_t vectorSpan = 0;

  Expr clampedTo(Interval keys) const {
    Expr clamped = keys.isPoint() ? numberBeside(key, keys.low) : key;
    if (!keys.isPoint() && keys.hasHigh()) clamped = minOf(clamped, keys.high);
    if (!keys.isPoint() && keys.hasLow()) clamped = maxOf(clamped, keys.low);
    if (keys.high < mixed.low) return boolImm(sign < 0);
    if (keys.low > mixed.high) return boolImm(sign > 0);
    return sign > 0 ? le(0, clamped + reach) : le(clamped, reach);
  }
};

/// Finds the conditions in a body whose keys are fixed there.
class ConditionFinder {
 public:
  /// The keys must depend on `level`, unless that is null.
  ConditionFinder(const Facts& facts, const Stmt& body, Var level, DType indexType)
      : level_(std::move(level)), indexType_(indexType) {
    visit(facts, body);
  }

  std::vector<Condition> conditions;

 private:
  void visit(const Facts& facts, const Stmt& stmt) {
    forEachOwnExpr(stmt, [&](const Expr& expr) {
      walk(expr, [&](const Expr& node) {
        if (node.op() == Op::Let) varying_.push_back(Var::from(node[0]));
        if (node.op() >= Op::Lt && node.op() <= Op::Ge) consider(facts, node);
      });
    });
    const auto* loop = stmt.as<For>();
    if (loop) (isTileLoop(*loop) ? tile_ : varying_).push_back(loop->var);
    if (loop && loop->loopKind == LoopKind::Vectorized) lanes_.push_back(*loop);
    if (const auto* binding = stmt.as<Let>()) varying_.push_back(binding->var);
    // Guards are not assumed: the same comparison must be read alike wherever it stands.
    Facts inner = loop && isTileLoop(*loop) ? facts.with(*loop) : facts;
    forEachChild(stmt, [&](const Stmt& child) { visit(inner, child); });
  }

  void consider(const Facts& facts, const Expr& comparison) {
    if ((level_ && !uses(comparison, level_)) || usesAny(comparison, varying_)) return;
    Expr excess = marginOf(facts, comparison);
    if (!excess) return;
    auto [rest, dependent] = separate(facts, excess, tile_);
    Sum sum = asSum(facts, rest);
    Interval reach = facts.bounds(dependent) + Interval::point(sum.constant);
    if (sum.terms.empty() || !reach.within(kModest)) return;

    Condition condition{comparison, {}, sum.terms.front().coefficient > 0 ? 1 : -1, dependent + sum.constant};
    condition.key = facts.simplify((rest - sum.constant) * condition.sign);
    condition.mixed =
        condition.sign > 0 ? Interval{-reach.high, -reach.low - 1} : Interval{reach.low + 1, reach.high};
    for (const For& loop : lanes_) {
      if (!uses(dependent, loop.var)) continue;
      std::optional<Strided> strided = asStrided(facts, dependent, loop.var);
      int64_t stride = strided ? strided->stride.constant().value_or(1) : 1;
      condition.vectorSpan = std::abs(stride) * loop.extent.constant().value_or(1);
    }
    if (indexType_ != kInt64 && comparison[0].type() == indexType_) {
      condition.key = facts.simplify(cast(indexType_, condition.key));
      condition.reach = cast(indexType_, condition.reach);
    }
    conditions.push_back(std::move(condition));
  }

  Var level_;
  DType indexType_;
  std::vector<Var> tile_;
  std::vector<Var> varying_;
  std::vector<For> lanes_;
};

/// The values that a key can take.
struct KeyValues {
  Interval bounds;
  Congruence congruence;

  /// The least interval that holds those of them that are in `range`.
  Interval within(Interval range) const {
    range = intersection(range, bounds);
    if (congruence.modulus <= 1 || congruence.modulus > kModest.high) return range;
    if (range.low >= kModest.low) range.low += floorMod(congruence.remainder - range.low, congruence.modulus);
    if (range.high <= kModest.high)
      range.high -= floorMod(range.high - congruence.remainder, congruence.modulus);
    return range;
  }

  int64_t countIn(Interval range) const {
    range = within(range);
    if (range.isEmpty()) return 0;
    return range.within(kModest) ? (range.high - range.low) / std::max<int64_t>(congruence.modulus, 1) + 1
                                 : Interval::kInfinity;
  }
};

enum class Detail : uint8_t { Fine, Coarse };

/// The stretches of the key, in rising order.
std::vector<Interval> chooseStretches(const std::vector<Condition>& conditions, const KeyValues& values,
                                      Detail detail, bool hasLoops) {
  std::set<int64_t> starts;
  for (const Condition& condition : conditions) {
    Interval mixed = condition.mixed;
    starts.insert({mixed.low, mixed.high + 1});
    if (detail == Detail::Coarse) continue;
    int64_t count = values.countIn(mixed);
    int64_t span = condition.vectorSpan;
    if (count <= kFewValues || (hasLoops && span == 0 && count <= kManyValues)) {
      for (Interval left = values.within(mixed); !left.isEmpty();
           left = values.within({left.low + 1, left.high})) {
        starts.insert(left.low);
      }
    } else if (hasLoops && span > 0 && (mixed.high - mixed.low) / span <= kManyValues) {
      // A version for each number of vectors, counted from the end where the tile is empty.
      for (int64_t distance = span; distance <= mixed.high - mixed.low; distance += span) {
        starts.insert(condition.sign > 0 ? mixed.low + distance : mixed.high + 1 - distance);
      }
    }
  }
  std::vector<Interval> stretches;
  int64_t low = -Interval::kInfinity;
  auto addUpTo = [&](int64_t high) {
    if (Interval stretch = values.within({low, high}); !stretch.isEmpty()) stretches.push_back(stretch);
  };
  for (int64_t start : starts) {
    addUpTo(start - 1);
    low = start;
  }
  addUpTo(Interval::kInfinity);
  return stretches;
}

/// A serial loop around `if key <= limit: .. else: ..` becomes one loop for each branch.
Stmt splitAtBranches(const Facts& facts, const For& loop) {
  const auto* branch = loop.body.as<If>();
  if (!branch || branch->condition.op() != Op::Le || readsMemory(branch->condition) ||
      readsMemory(loop.extent) || branch->condition[0].type().bits < loop.var.type().bits ||
      !branch->condition[0].type().isSigned()) {
    return loop;
  }
  // Beside an inner loop a branch costs nothing, and only a guard is worth turning into a bound.
  bool isGuard = isNoOp(branch->then) || isNoOp(branch->otherwise);
  std::optional<Strided> excess =
      asStrided(facts.with(loop), branch->condition[0] - branch->condition[1], loop.var);
  int64_t stride = excess ? excess->stride.constant().value_or(0) : 0;
  if (stride == 0 || (!isGuard && containsRolledLoop(loop.body))) return loop;

  Expr turn = stride > 0 ? floorDiv(0 - excess->base, stride) + 1 : ceilDiv(excess->base, -stride);
  Expr end = loop.min + loop.extent;
  Expr middle = facts.simplify(cast(loop.var.type(), maxOf(minOf(turn, end), loop.min)));
  auto piece = [&](const Expr& from, const Expr& to, const Stmt& body) {
    if (isNoOp(body)) return noOp();
    For part = loop;
    part.min = from;
    part.extent = facts.simplify(to - from);
    part.body = body;
    return splitAtBranches(facts, cloneFresh(part).to<For>());
  };
  return sequence({piece(loop.min, middle, stride > 0 ? branch->then : branch->otherwise),
                   piece(middle, end, stride > 0 ? branch->otherwise : branch->then)});
}

/// A choice between `value` and `limit`, taken inside any choice that `value` already is.
Expr clampAsChoice(Op op, const Expr& value, const Expr& limit) {
  if (value.op() == Op::Select)
    return select(value[0], clampAsChoice(op, value[1], limit), clampAsChoice(op, value[2], limit));
  return value.constant() ? binary(op, value, limit)
                          : select(op == Op::Min ? le(value, limit) : ge(value, limit), value, limit);
}

/// Spells out the condition in an index such as `max(x - 1, 0)`, so that the interior's lanes are adjacent.
Stmt exposeClamps(const Stmt& body) {
  return rewrite(body, [](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (!loop || loop->loopKind != LoopKind::Vectorized) return stmt;
    auto expose = [&](const Expr& node) {
      if ((node.op() != Op::Min && node.op() != Op::Max) || !node.type().isSigned() || readsMemory(node))
        return node;
      bool isFirst = uses(node[0], loop->var);
      // Each level repeats the one inside it.
      if (isFirst == uses(node[1], loop->var) || node.get()->size > kLargestClamp) return node;
      return clampAsChoice(node.op(), node[isFirst ? 0 : 1], node[isFirst ? 1 : 0]);
    };
    return rewriteExprs(stmt, [&](const Expr& node) {
      return node.as<Load>() ? mapOperands(node, [&](const Expr& index) { return rewrite(index, expose); })
                             : node;
    });
  });
}

class Partitioner {
 public:
  explicit Partitioner(const PassContext& context)
      : machine_(context.machine), indexType_(context.indexType()) {}

  /// Conditions on the symbolic sizes alone are settled around each outermost loop.
  Stmt visitOutermost(const Facts& facts, const Stmt& stmt) const {
    if (stmt.as<For>()) return versioned(facts, stmt, {}, keysOf(facts, stmt, {}), kSizeBudget);
    return mapChildren(facts, stmt,
                       [&](const Facts& inner, const Stmt& child) { return visitOutermost(inner, child); });
  }

 private:
  struct Version {
    Interval keys;
    Facts facts;
    Stmt body;
  };

  Stmt visit(const Facts& facts, const Stmt& stmt, int64_t budget) const {
    const auto* loop = stmt.as<For>();
    if (!loop || isTileLoop(*loop)) {
      if (loop && loop->loopKind == LoopKind::Unrolled)
        budget /= std::max<int64_t>(*loop->extent.constant(), 1);
      return mapChildren(facts, stmt,
                         [&](const Facts& inner, const Stmt& child) { return visit(inner, child, budget); });
    }
    Facts inner = facts.with(*loop);
    auto version = [&](const Stmt& body) {
      return versioned(inner, body, loop->var, keysOf(inner, body, loop->var), budget);
    };
    Stmt result =
        withBody(*loop, allocatesMemory(loop->body) ? mapChildren(loop->body, version) : version(loop->body));
    return loop->loopKind == LoopKind::Serial ? splitAtBranches(facts, result.to<For>()) : result;
  }

  /// All versions share a thread's scratch memory, whereas each has its own register tiles.
  bool allocatesMemory(const Stmt& stmt) const {
    return stmt.as<Allocate>() && llvm::any_of(stmt.to<Allocate>().buffers, [&](const Buffer& buffer) {
             Interval bytes = Interval::point(buffer->type.bytes());
             for (const Expr& extent : buffer->shape) bytes = bytes * Facts().bounds(extent);
             return !buffer->scope.starts_with(kStackScope) || !isTileSized(bytes.high, machine_);
           });
  }

  std::vector<Expr> keysOf(const Facts& facts, const Stmt& body, const Var& level) const {
    std::vector<Expr> keys;
    for (const Condition& condition : ConditionFinder(facts, body, level, indexType_).conditions) {
      bool isNew = llvm::none_of(keys, [&](const Expr& key) { return equal(key, condition.key); });
      if (isNew && keys.size() < kMaxKeys) keys.push_back(condition.key);
    }
    return keys;
  }

  /// Makes versions of `body` for each of `keys` in turn, and then goes on to the loops inside.
  Stmt versioned(const Facts& facts, const Stmt& body, const Var& level, std::vector<Expr> keys,
                 int64_t budget) const {
    if (keys.empty()) return visit(facts, body, budget);
    Expr key = keys.front();
    keys.erase(keys.begin());
    std::vector<Condition> conditions = ConditionFinder(facts, body, level, indexType_).conditions;
    std::erase_if(conditions,
                  [&](const Condition& condition) { return !equal(condition.key, facts.simplify(key)); });
    KeyValues values{facts.bounds(key), facts.congruence(key)};
    std::vector<Version> versions =
        conditions.empty() ? std::vector<Version>() : makeVersions(facts, body, conditions, values, budget);
    if (versions.empty()) return versioned(facts, body, level, keys, budget);

    auto weight = [&](const Version& version) {
      return isNoOp(version.body) ? 0 : values.countIn(version.keys);
    };
    const Version* interior = &*llvm::max_element(versions, [&](const Version& a, const Version& b) {
      return std::pair(weight(a), expandedSize(a.body)) < std::pair(weight(b), expandedSize(b.body));
    });
    Stmt chain;
    for (const Version& version : llvm::reverse(versions)) {
      Stmt inner = versioned(version.facts, version.body, level, keys,
                             &version == interior ? budget : budget / kBorderDiscount);
      chain = chain ? If{le(key, version.keys.high), cloneFresh(inner), chain} : inner;
    }
    return chain;
  }

  /// The finest versions that the budget allows; none if it allows none.
  static std::vector<Version> makeVersions(const Facts& facts, const Stmt& body,
                                           const std::vector<Condition>& conditions, const KeyValues& values,
                                           int64_t budget) {
    const Expr& key = conditions.front().key;
    for (Detail detail : {Detail::Fine, Detail::Coarse}) {
      std::vector<Interval> stretches = chooseStretches(conditions, values, detail, containsRolledLoop(body));
      // One stretch is often empty, or nearly so.
      if ((std::ssize(stretches) - 1) * expandedSize(body) > budget) continue;
      std::vector<Version> versions;
      for (Interval keys : stretches) {
        ExprMap<Expr> clamped;
        for (const Condition& condition : conditions)
          clamped.try_emplace(condition.comparison, condition.clampedTo(keys));
        Stmt copy = rewriteExprs(body, [&](const Expr& node) {
          auto found = isComparison(node.op()) ? clamped.find(node) : clamped.end();
          return found == clamped.end() ? node : found->second;
        });
        Facts known = facts;
        if (keys.low > values.bounds.low) known = known.assuming(le(keys.low, key));
        if (keys.high < values.bounds.high) known = known.assuming(le(key, keys.high));
        versions.push_back({keys, known, simplify(known, copy)});
      }
      return versions;
    }
    return {};
  }

  const Machine& machine_;
  DType indexType_;
};

}  // namespace

Stmt partitionLoops(const Function& function, const PassContext& context) {
  Facts facts(function);
  Stmt body = Partitioner(context).visitOutermost(facts, exposeClamps(function.body));
  return simplify(facts, body);
}

}  // namespace tirc::lower
