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

#include "tirc/compiler/lower/dot.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/compiler/lower/tile.h"
#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// Builds the three parts that replace a loop over one tile.
class Promotion {
 public:
  Promotion(Tile tile, std::optional<Fill> fill) : tile_(std::move(tile)), fill_(std::move(fill)) {
    if (tile_.descent.site().as<Store>()) update_ = matchUpdate(tile_.descent.site());
  }

  /// Chooses the accumulators. Fails if the lanes share an element in a way that partial results cannot mend.
  bool plan(const Facts& facts, const Machine& machine) {
    auto sharesElement = [&](const For& loop) {
      return loop.loopKind == LoopKind::Vectorized && repeats(loop);
    };
    const std::vector<For>& loops = tile_.descent.loops;
    if (llvm::any_of(loops, sharesElement)) {
      if (loops.size() == 1 || !sharesElement(loops.back()) || !update_ || !update_->commutes ||
          update_->ops.front() == Op::Select || update_->terms.front().type().isVector()) {
        return false;
      }
      choosePartials(facts, machine);
    }
    makeAccumulator();
    return true;
  }

  const Buffer& buffer() const { return accumulator_.buffer; }
  bool replacesFill() const { return fill_ && partials_.empty(); }

  Stmt before() const {
    if (!partials_.empty()) {
      return copyNest(accumulatorLoops(), {},
                      hold(isOrderedExtremum() ? fill_->value : update_->identities.front()));
    }
    Stmt copyIn = copyNest(tile_.loops, guards(), hold(load(tile_.element.buffer, tile_.element.indices)));
    if (!fill_) return copyIn;
    Stmt filled = copyNest(tile_.loops, guards(), hold(fill_->value));
    return fill_->condition ? If{fill_->condition, filled, copyIn} : filled;
  }

  Stmt loop() const {
    if (isOrderedExtremum()) {
      Var term("term", held().type());
      Expr wins = update_->ops.front() == Op::Max ? gt(term, held()) : lt(term, held());
      return replaceAt(tile_.descent.path,
                       Let{term, update_->terms.front(), hold(select(wins, term, held()))});
    }
    return replaceAt(tile_.descent.path, redirectAccesses(tile_.descent.site(), [&](const Element& element) {
                       return element.buffer == tile_.element.buffer ? accumulator_ : Element();
                     }));
  }

  Stmt after() const {
    if (partials_.empty())
      return copyNest(tile_.loops, guards(), Store{tile_.element.buffer, tile_.element.indices, held()});
    // Whole vectors are combined first, and their lanes last.
    Expr value = held();
    for (const For& loop : llvm::drop_end(partials_)) {
      Expr sum;
      for (int64_t step = 0; step < *loop.extent.constant(); ++step) {
        Expr part = substitute(value, loop.var, intImm(step));
        sum = sum ? binary(update_->ops.front(), sum, part) : part;
      }
      value = sum;
    }
    std::vector<For> loops = tile_.loops;
    loops.push_back(partials_.back());
    return copyNest(loops, tile_.guards, update_->apply(update_->stores, {value}));
  }

 private:
  bool repeats(const For& loop) const { return llvm::is_contained(tile_.repeats, loop.var); }
  const std::vector<Expr>& guards() const { return fill_ ? fill_->guards : tile_.guards; }
  Expr held() const { return load(accumulator_.buffer, accumulator_.indices); }
  Stmt hold(const Expr& value) const { return Store{accumulator_.buffer, accumulator_.indices, value}; }

  std::vector<For> accumulatorLoops() const {
    std::vector<For> loops = tile_.loops;
    llvm::append_range(loops, partials_);
    return loops;
  }

  /// More partial results, from the unrolled loops around the lanes, keep the arithmetic units busy.
  void choosePartials(const Facts& facts, const Machine& machine) {
    const std::vector<For>& loops = tile_.descent.loops;
    partials_ = {loops.back()};
    int64_t registers = tile_.registers(machine);
    auto outermostRolled = llvm::find_if_not(loops, isTileLoop) - loops.begin();
    for (auto position = std::ssize(loops) - 2; position > outermostRolled; --position) {
      const For& loop = loops[position];
      if (!isTileLoop(loop) || !repeats(loop) || matchDotLoop(facts, loop)) continue;
      registers *= *loop.extent.constant();
      if (registers > machine.fmaPorts * machine.fmaLatency) break;
      partials_.insert(partials_.begin(), loop);
    }
  }

  /// Whether a lane that is off in one repeat is off in all, and is not written back either.
  bool hasSteadyLanes() const {
    return partials_.empty() && llvm::all_of(tile_.loops, [&](const For& loop) {
             auto isSteady = [&](const Expr& guard) {
               return !uses(guard, loop.var) || hasEqual(guards(), guard);
             };
             return loop.loopKind != LoopKind::Vectorized || llvm::all_of(tile_.descent.guards, isSteady);
           });
  }

  void makeAccumulator() {
    const Buffer& original = tile_.element.buffer;
    BufferNode fields{.name = original->name + "_acc", .type = original->type, .span = original->span};
    fields.scope = hasSteadyLanes() ? kTileScope : kPartialScope;
    for (const For& loop : accumulatorLoops()) {
      fields.shape.push_back(loop.extent);
      accumulator_.indices.push_back(loop.var);
    }
    int lanes = tile_.element.indices.empty() ? 1 : tile_.element.indices.back().type().lanes;
    if (lanes > 1 || fields.shape.empty()) {
      fields.shape.push_back(intImm(lanes));
      accumulator_.indices.push_back(ramp(intImm(0), intImm(1), lanes));
    }
    accumulator_.buffer = Buffer(std::move(fields));
  }

  /// A maximum that starts from a number never becomes NaN, so one comparison does what `fmax` needs three
  /// for.
  bool isOrderedExtremum() const {
    const auto* start = fill_ && !fill_->condition ? fill_->value.as<FloatImm>() : nullptr;
    return start && !std::isnan(start->value) && update_ &&
           (update_->ops.front() == Op::Min || update_->ops.front() == Op::Max);
  }

  Tile tile_;
  std::optional<Fill> fill_;
  std::optional<Update> update_;
  /// The repeating loops whose iterations get partial results; the vectorized one is last.
  std::vector<For> partials_;
  Element accumulator_;
};

class Promoter {
 public:
  Promoter(const Function& function, const Machine& machine)
      : machine_(machine), aliased_(aliasedBuffers(function)) {}

  Stmt operator()(const Facts& facts, const Stmt& stmt) const {
    return mapWithPrevious(
        stmt, [&](const Stmt& member, Stmt& previous) { return promoteAll(facts, member, previous); });
  }

 private:
  Stmt promoteAll(const Facts& facts, const Stmt& stmt, Stmt& previous) const {
    auto fits = [&](const Tile& tile) {
      return tile.isExpanded() && tile.registers(machine_) <= machine_.vectorRegisters;
    };
    for (const Buffer& buffer :
         asGuarded(stmt).body.as<For>() ? writtenBuffers(stmt) : std::vector<Buffer>()) {
      if (isAccumulator(buffer) || aliased_.contains(buffer)) continue;
      std::optional<Tile> tile = findTile(facts, stmt, buffer, fits);
      if (!tile) continue;
      Promotion promotion(*tile, matchFill(facts, previous, *tile));
      if (!promotion.plan(facts, machine_)) continue;
      if (promotion.replacesFill()) previous = {};
      return Allocate{{promotion.buffer()},
                      sequence({simplify(facts, promotion.before()), (*this)(facts, promotion.loop()),
                                simplify(facts, promotion.after())})};
    }
    return mapChildren(facts, stmt,
                       [&](const Facts& inner, const Stmt& child) { return (*this)(inner, child); });
  }

  const Machine& machine_;
  BufferSet aliased_;
};

}  // namespace

Stmt promoteAccumulators(const Function& function, const PassContext& context) {
  return Promoter(function, context.machine)(Facts(function), function.body);
}

}  // namespace tirc::lower
