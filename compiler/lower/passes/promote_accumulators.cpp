// A tile of elements that a loop updates in every iteration moves to a small buffer with constant indices,
// which LLVM keeps in registers. A fill just before the loop goes straight to that buffer.
//
//   if k0 == 0: for j: C[i, j] = 0         for j: acc[j] = 0 if k0 == 0 else C[i, j]
//   for k1:                          =>    for k1: for j: acc[j] += x
//     for j: C[i, j] += x                  for j: C[i, j] = acc[j]
//
// Where the lanes of a vector all update one element, each gets a partial result of its own, and those are
// combined once, after the loop.

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/dot.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// The elements of one buffer that a loop comes back to.
struct Tile {
  Descent descent;
  Element element;
  /// The loops that move the element, and the variables of those that do not.
  std::vector<For> loops;
  std::vector<Var> repeats;
  /// Where these hold, the loop certainly touches the element, and elsewhere it does not.
  std::vector<Expr> guards;
  /// The repeating loops whose iterations get partial results; a vectorized one is last.
  std::vector<For> partials;
  std::optional<Update> update;
};

/// A nest that stores `value` to the tile's elements where `guards` and `condition` hold.
struct Fill {
  Expr value;
  std::vector<Expr> guards;
  /// Null if the fill covers everything that the loop touches. Otherwise the guards are the tile's.
  Expr condition;
};

bool hasEqual(const std::vector<Expr>& exprs, const Expr& expr) {
  return llvm::any_of(exprs, [&](const Expr& other) { return equal(other, expr); });
}

std::vector<Var> variablesOf(const std::vector<For>& loops) { return variablesOf(domainOf(loops)); }

/// The one element of `buffer` that `site` touches, and certainly stores to.
std::optional<Element> onlyElement(const Stmt& site, const Buffer& buffer) {
  std::optional<Element> only;
  bool isSimple = !anyStmt(site, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) return static_cast<bool>(store->mask);
    return !stmt.as<Seq>() && !stmt.as<Let>();
  });
  forEachAccess(site, [&](const Element& element, bool /*isWrite*/) {
    if (element.buffer != buffer) return;
    if (!only) only = element;
    isSimple = isSimple && equal(only->indices, element.indices);
  });
  return isSimple ? only : std::nullopt;
}

std::optional<Fill> matchFill(const Facts& facts, const Stmt& stmt, const Tile& tile) {
  if (!stmt || !touches(stmt, tile.element.buffer)) return std::nullopt;
  Descent nest = descend(stmt, {tile.element.buffer});
  const auto* store = nest.site().as<Store>();
  auto isPlain = [](const Stmt& part) { return part.as<For>() || part.as<If>() || part.as<Store>(); };
  if (!store || store->mask || reads(store->value, store->buffer) || nest.loops.size() != tile.loops.size() ||
      !llvm::all_of(nest.path, isPlain)) {
    return std::nullopt;
  }
  VarMap<Expr> renamed;
  for (auto [own, wanted] : llvm::zip(nest.loops, tile.loops)) {
    if (!equal(own.extent, wanted.extent)) return std::nullopt;
    renamed[own.var] = wanted.var;
  }
  Facts inner = within(facts, domainOf(tile.loops));
  if (!equal(inner.simplify(substitute(store->indices, renamed)), inner.simplify(tile.element.indices))) {
    return std::nullopt;
  }
  Fill fill{substitute(store->value, renamed),
            conjuncts(inner.simplify(substitute(allOf(nest.guards), renamed)))};
  std::vector<Expr> extra;
  llvm::copy_if(fill.guards, std::back_inserter(extra),
                [&](const Expr& guard) { return !hasEqual(tile.guards, guard); });
  if (extra.empty()) return fill;
  if (!llvm::all_of(tile.guards, [&](const Expr& guard) { return hasEqual(fill.guards, guard); }))
    return std::nullopt;
  if (usesAny(allOf(extra), variablesOf(tile.loops))) return std::nullopt;
  return Fill{fill.value, tile.guards, allOf(extra)};
}

/// A maximum that starts from a number never becomes NaN, so one comparison does what `fmax` needs three for.
bool isOrderedExtremum(const Tile& tile, const std::optional<Fill>& fill) {
  const auto* start = fill && !fill->condition ? fill->value.as<FloatImm>() : nullptr;
  return start && !std::isnan(start->value) && tile.update &&
         (tile.update->ops.front() == Op::Min || tile.update->ops.front() == Op::Max);
}

/// What one promotion puts around a loop.
struct Promotion {
  Buffer buffer;
  Stmt before;
  Stmt loop;
  Stmt after;
  bool replacesFill = false;
};

class Promoter {
 public:
  Promoter(const Function& function, const Machine& machine)
      : machine_(machine), aliased_(aliasedBuffers(function)) {}

  Stmt operator()(const Facts& facts, const Stmt& stmt) const {
    std::vector<Stmt> result;
    for (const Stmt& part : statementsOf(stmt)) {
      Stmt previous = result.empty() ? Stmt() : result.back();
      Stmt promoted = promoteAll(facts, part, previous);
      if (!result.empty()) result.back() = previous;
      result.push_back(std::move(promoted));
    }
    return sequence(std::move(result));
  }

 private:
  /// Promotes every tile of `stmt`, a loop that may be guarded. Clears `previous` if it takes it in as a
  /// fill.
  Stmt promoteAll(const Facts& facts, const Stmt& stmt, Stmt& previous) const {
    if (asGuarded(stmt).body.as<For>()) {
      for (const Buffer& buffer : writtenBuffers(stmt)) {
        std::optional<Tile> tile = findTile(facts, stmt, buffer);
        if (!tile) continue;
        Promotion promotion = promote(*tile, matchFill(facts, previous, *tile));
        Stmt none;
        Stmt loop = promoteAll(facts, promotion.loop, none);
        if (promotion.replacesFill) previous = {};
        return Allocate{
            {promotion.buffer},
            sequence({simplify(facts, promotion.before), loop, simplify(facts, promotion.after)})};
      }
    }
    return mapChildren(facts, stmt,
                       [&](const Facts& inner, const Stmt& child) { return (*this)(inner, child); });
  }

  std::optional<Tile> findTile(const Facts& facts, const Stmt& stmt, const Buffer& buffer) const {
    if (isAccumulator(buffer) || aliased_.contains(buffer)) return std::nullopt;
    Tile tile{.descent = descend(stmt, {buffer})};
    const Descent& descent = tile.descent;
    std::optional<Element> element = onlyElement(descent.site(), buffer);
    if (!element || descent.loops.empty() || llvm::any_of(descent.path, [&](const Stmt& part) {
          return part.as<Allocate>() && llvm::is_contained(part.to<Allocate>().buffers, buffer);
        })) {
      return std::nullopt;
    }
    tile.element = *element;
    std::vector<Var> bound = declaredVariables(descent.site());
    llvm::append_range(bound, descent.bindings);
    for (const Expr& index : element->indices) {
      bool isDense = !index.type().isVector() || (index.op() == Op::Ramp && index[1].is(1));
      if (!isDense || readsMemory(index) || usesAny(index, bound)) return std::nullopt;
    }
    if (!sortLoops(facts, tile) || !findGuards(facts, tile) || !hasDistinctElements(facts, tile))
      return std::nullopt;
    return tile;
  }

  /// Tells the loops that move the element from those that repeat it. Fails unless the tile fits the
  /// registers.
  bool sortLoops(const Facts& facts, Tile& tile) const {
    const std::vector<For>& loops = tile.descent.loops;
    int64_t registers = 1;
    for (const For& loop : loops) {
      bool moves =
          llvm::any_of(tile.element.indices, [&](const Expr& index) { return uses(index, loop.var); });
      if (loop.loopKind == LoopKind::Parallel || (moves && (!isTileLoop(loop) || tile.repeats.empty())))
        return false;
      if (moves) {
        tile.loops.push_back(loop);
      } else {
        tile.repeats.push_back(loop.var);
      }
      if (moves && loop.loopKind == LoopKind::Unrolled) registers *= *loop.extent.constant();
      if (registers > machine_.vectorRegisters) return false;
    }
    if (tile.descent.site().as<Store>()) tile.update = matchUpdate(tile.descent.site());
    auto repeatsAcrossLanes = [&](const For& loop) {
      return loop.loopKind == LoopKind::Vectorized && llvm::is_contained(tile.repeats, loop.var);
    };
    if (llvm::none_of(loops, repeatsAcrossLanes)) return true;
    if (loops.size() == 1 || !repeatsAcrossLanes(loops.back()) || !isTileLoop(loops.back()) || !tile.update ||
        !tile.update->commutes || tile.update->ops.front() == Op::Select ||
        tile.update->terms.front().type().isVector()) {
      return false;
    }
    // More partial results, from the unrolled loops around the lanes, keep the arithmetic units busy.
    tile.partials = {loops.back()};
    auto outermostRolled = llvm::find_if_not(loops, isTileLoop) - loops.begin();
    for (auto position = std::ssize(loops) - 2; position > outermostRolled; --position) {
      const For& loop = loops[position];
      if (!isTileLoop(loop) || !llvm::is_contained(tile.repeats, loop.var) || matchDotLoop(facts, loop))
        continue;
      if (registers * *loop.extent.constant() > machine_.fmaPorts * machine_.fmaLatency) break;
      registers *= *loop.extent.constant();
      tile.partials.insert(tile.partials.begin(), loop);
    }
    return true;
  }

  /// The guards at the first repeat. They serve only if no later repeat passes a guard that the first one
  /// fails.
  static bool findGuards(const Facts& facts, Tile& tile) {
    VarMap<Expr> first;
    std::vector<Expr> conditions = tile.descent.guards;
    for (const For& loop : tile.descent.loops) {
      if (!llvm::is_contained(tile.repeats, loop.var)) continue;
      first[loop.var] = loop.min;
      conditions.push_back(lt(0, loop.extent));
    }
    Facts inside = within(facts, domainOf(tile.descent.loops)).assuming(allOf(tile.descent.guards));
    for (const Expr& condition : conditions) {
      if (usesAny(condition, tile.repeats) && !inside.prove(substitute(condition, first))) return false;
    }
    tile.guards =
        conjuncts(within(facts, domainOf(tile.loops)).simplify(substitute(allOf(conditions), first)));
    return true;
  }

  static bool hasDistinctElements(const Facts& facts, const Tile& tile) {
    if (tile.loops.empty()) return true;
    Mapping mapping{domainOf(tile.loops), allOf(tile.guards), tile.element.indices};
    if (Expr index = mapping.results.back(); index.op() == Op::Ramp) {
      Var lane("lane", index[0].type());
      mapping.domain.push_back({lane, rangeOf(intImm(index.type().lanes, lane.type()))});
      mapping.results.back() = index[0] + lane;
    }
    return static_cast<bool>(isInjective(facts, mapping));
  }

  /// Whether a lane that is off in one repeat is off in all, and is not written back either.
  static bool hasSteadyLanes(const Tile& tile, const std::vector<Expr>& writtenWhere) {
    auto isSteady = [&](const For& loop) {
      return loop.loopKind != LoopKind::Vectorized ||
             llvm::all_of(tile.descent.guards, [&](const Expr& guard) {
               return !uses(guard, loop.var) || hasEqual(writtenWhere, guard);
             });
    };
    return llvm::all_of(tile.loops, isSteady);
  }

  static Element makeAccumulator(const Tile& tile, bool isSteady) {
    BufferNode fields{.name = tile.element.buffer->name + "_acc",
                      .type = tile.element.buffer->type,
                      .span = tile.element.buffer->span};
    fields.scope = isSteady && tile.partials.empty() ? kTileScope : kPartialScope;
    std::vector<Expr> indices;
    for (const For& loop : llvm::concat<const For>(tile.loops, tile.partials)) {
      fields.shape.push_back(loop.extent);
      indices.push_back(loop.var);
    }
    int lanes = tile.element.indices.empty() ? 1 : tile.element.indices.back().type().lanes;
    if (lanes > 1 || indices.empty()) {
      fields.shape.push_back(intImm(lanes));
      indices.push_back(ramp(intImm(0), intImm(1), lanes));
    }
    return {Buffer(std::move(fields)), std::move(indices)};
  }

  static Promotion promote(const Tile& tile, const std::optional<Fill>& fill) {
    const std::vector<Expr>& guards = fill ? fill->guards : tile.guards;
    Element accumulator = makeAccumulator(tile, hasSteadyLanes(tile, guards));
    Expr held = load(accumulator.buffer, accumulator.indices);
    auto hold = [&](const Expr& value) { return Store{accumulator.buffer, accumulator.indices, value}; };

    Stmt site = redirectAccesses(tile.descent.site(), [&](const Element& element) {
      return element.buffer == tile.element.buffer ? accumulator : Element();
    });
    if (isOrderedExtremum(tile, fill)) {
      Var term("term", held.type());
      Expr wins = tile.update->ops.front() == Op::Max ? gt(term, held) : lt(term, held);
      site = Let{term, tile.update->terms.front(), hold(select(wins, term, held))};
    }
    Promotion promotion{.buffer = accumulator.buffer, .loop = replaceAt(tile.descent.path, site)};

    if (!tile.partials.empty()) {
      std::vector<For> loops = tile.loops;
      llvm::append_range(loops, tile.partials);
      Expr start = isOrderedExtremum(tile, fill) ? fill->value : tile.update->identities.front();
      promotion.before = copyNest(loops, {}, hold(start));
      loops.erase(loops.begin() + std::ssize(tile.loops), loops.end() - 1);
      promotion.after = copyNest(loops, tile.guards,
                                 tile.update->apply(tile.update->stores, {combinePartials(tile, held)}));
      return promotion;
    }
    Stmt copyIn = copyNest(tile.loops, guards, hold(load(tile.element.buffer, tile.element.indices)));
    Stmt filled = fill ? copyNest(tile.loops, guards, hold(fill->value)) : copyIn;
    promotion.before = fill && fill->condition ? If{fill->condition, filled, copyIn} : filled;
    promotion.after = copyNest(tile.loops, guards, Store{tile.element.buffer, tile.element.indices, held});
    promotion.replacesFill = fill.has_value();
    return promotion;
  }

  /// One lane's partial results over the unrolled loops, combined.
  static Expr combinePartials(const Tile& tile, Expr value) {
    for (const For& loop : llvm::drop_end(tile.partials)) {
      Expr sum;
      for (int64_t step = 0; step < *loop.extent.constant(); ++step) {
        Expr part = substitute(value, loop.var, intImm(step));
        sum = sum ? binary(tile.update->ops.front(), sum, part) : part;
      }
      value = sum;
    }
    return value;
  }

  const Machine& machine_;
  BufferSet aliased_;
};

}  // namespace

Stmt promoteAccumulators(const Function& function, const PassContext& context) {
  return Promoter(function, context.machine)(Facts(function), function.body);
}

}  // namespace tirc::lower
