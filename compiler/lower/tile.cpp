#include "tirc/compiler/lower/tile.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

constexpr int64_t kMaxVectors = int64_t{1} << 20;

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

/// Tells the loops that move the element from those that repeat it.
bool sortLoops(Tile& tile) {
  tile.vectorBytes = load(tile.element.buffer, tile.element.indices).type().bytes();
  for (const For& loop : tile.descent.loops) {
    if (loop.loopKind == LoopKind::Parallel) return false;
    if (loop.loopKind == LoopKind::Vectorized) {
      if (!isTileLoop(loop) || *loop.extent.constant() > kMaxVectors / tile.vectorBytes) return false;
      tile.vectorBytes *= std::max<int64_t>(*loop.extent.constant(), 1);
    }
    if (!dependsOn(tile.element.indices, loop.var)) {
      tile.repeats.push_back(loop.var);
      continue;
    }
    int64_t extent = loop.extent.constant().value_or(0);
    if (tile.repeats.empty() || extent <= 0 || extent > kMaxVectors / tile.vectors) return false;
    tile.loops.push_back(loop);
    if (loop.loopKind != LoopKind::Vectorized) tile.vectors *= extent;
  }
  return true;
}

/// The guards at the first repeat. They serve only if no later repeat passes a guard that the first one
/// fails.
bool findGuards(const Facts& facts, Tile& tile) {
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
  tile.guards = conjuncts(within(facts, domainOf(tile.loops)).simplify(substitute(allOf(conditions), first)));
  return true;
}

bool hasDistinctElements(const Facts& facts, const Tile& tile) {
  if (tile.loops.empty()) return true;
  Mapping mapping{domainOf(tile.loops), allOf(tile.guards), tile.element.indices};
  if (Expr index = mapping.results.back(); index.op() == Op::Ramp) {
    Var lane("lane", index[0].type());
    mapping.domain.push_back({lane, rangeOf(intImm(index.type().lanes, lane.type()))});
    mapping.results.back() = index[0] + lane;
  }
  return static_cast<bool>(isInjective(facts, mapping));
}

}  // namespace

bool Tile::isExpanded() const { return llvm::all_of(loops, isTileLoop); }

int64_t Tile::registersPerVector(const Machine& machine) const {
  return ceilDiv(vectorBytes, machine.vectorBytes);
}

std::optional<Tile> findTile(const Facts& facts, const Stmt& stmt, const Buffer& buffer,
                             Callback<bool(const Tile&)> wanted) {
  Tile tile{.descent = descend(stmt, {buffer})};
  const Descent& descent = tile.descent;
  std::optional<Element> element = onlyElement(descent.site(), buffer);
  if (!element || descent.loops.empty() || allocates(stmt, buffer)) return std::nullopt;
  tile.element = *element;
  std::vector<Var> bound = declaredVariables(descent.site());
  llvm::append_range(bound, descent.bindings);
  for (const Expr& index : element->indices) {
    bool isDense = !index.type().isVector() || (index.op() == Op::Ramp && index[1].is(1));
    if (!isDense || readsMemory(index) || usesAny(index, bound)) return std::nullopt;
  }
  if (!sortLoops(tile) || !wanted(tile) || !findGuards(facts, tile) || !hasDistinctElements(facts, tile))
    return std::nullopt;
  return tile;
}

std::optional<Fill> matchFill(const Facts& facts, const Stmt& stmt, const Tile& tile) {
  if (!stmt || !touches(stmt, tile.element.buffer)) return std::nullopt;
  Descent nest = descend(stmt, {tile.element.buffer});
  const auto* store = nest.site().as<Store>();
  if (!store || store->buffer != tile.element.buffer || store->mask || reads(store->value, store->buffer) ||
      nest.loops.size() != tile.loops.size() || !nest.isPerfect()) {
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
  std::vector<Expr> missing;
  llvm::copy_if(tile.guards, std::back_inserter(missing),
                [&](const Expr& guard) { return !hasEqual(fill.guards, guard); });
  // The two may differ in whether they run at all, but not in which elements they cover.
  if (usesAny(both(allOf(extra), allOf(missing)), variablesOf(domainOf(tile.loops)))) return std::nullopt;
  if (extra.empty()) return fill;
  return missing.empty() ? std::optional(Fill{fill.value, tile.guards, allOf(extra)}) : std::nullopt;
}

Stmt mapWithPrevious(const Stmt& stmt, Callback<Stmt(const Stmt&, Stmt& previous)> rewriteMember) {
  std::vector<Stmt> result(1);
  for (const Stmt& member : statementsOf(stmt)) result.push_back(rewriteMember(member, result.back()));
  return sequence(std::move(result));
}

bool hasEqual(const std::vector<Expr>& exprs, const Expr& expr) {
  return llvm::any_of(exprs, [&](const Expr& other) { return equal(other, expr); });
}

}  // namespace tirc::lower
