#include "tirc/compiler/lower/footprint.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/loops.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// No power of two, so that it is unlikely to equal a tile's size by chance.
constexpr int64_t kTypicalSize = 1008;
/// Keeps products of strides and counts from overflowing.
constexpr int64_t kLargest = int64_t{1} << 24;
constexpr size_t kMostRows = 2;

struct Motion {
  const For* loop;
  int64_t trips;
  /// From the first iteration to the last.
  int64_t reach;

  int64_t stride() const { return reach / (trips - 1); }
};

/// Leaves out the rows that an outer loop has already passed over, as a stencil's upper rows are.
void dropSeenRows(Footprint& footprint, const std::vector<int64_t>& outerSteps, const Sampler& sampler) {
  for (Footprint::Rows& rows : footprint.rows) {
    int64_t stride = sampler.at(rows.stride).value_or(1);
    int64_t kept = rows.count;
    for (int64_t step : outerSteps) {
      if (step > 0 && step % stride == 0) kept = std::min(kept, step / stride);
    }
    footprint.start = footprint.start + rows.stride * (rows.count - kept);
    rows.count = kept;
  }
  std::erase_if(footprint.rows, [](const Footprint::Rows& rows) { return rows.count == 1; });
}

}  // namespace

Sampler::Sampler(const Function& function) : sizes_(symbolicSizes(function)) {
  for (const Param& param : function.params) {
    if (!param.buffer && param.var.type().isInteger()) sizes_.push_back(param.var);
  }
  for (const Var& size : sizes_) typical_.values.emplace_back(size, kTypicalSize);
}

std::optional<int64_t> Sampler::at(const Expr& expr, const Var& var, int64_t value) const {
  if (expr.constant()) return expr.constant();
  Witness point = typical_;
  if (var) point.values.emplace_back(var, value);
  std::optional<int64_t> result = point.evaluate(expr);
  return result && *result > -kLargest * kLargest && *result < kLargest * kLargest ? result : std::nullopt;
}

int64_t Sampler::tripsOf(const For& loop) const {
  return std::clamp<int64_t>(at(loop.extent).value_or(1), 1, kLargest);
}

int64_t Footprint::elements() const {
  int64_t elements = run;
  for (const Rows& level : rows) elements = std::min(elements * level.count, kLargest);
  return elements;
}

Expr Footprint::offsetOf(const Expr& position) const {
  if (rows.empty()) return position;
  Expr offset = floorMod(position, run);
  Expr rest = floorDiv(position, run);
  for (const Rows& level : llvm::drop_end(rows)) {
    offset = offset + floorMod(rest, level.count) * level.stride;
    rest = floorDiv(rest, level.count);
  }
  return offset + rest * rows.back().stride;
}

std::optional<Footprint> footprintOf(const Element& access, const std::vector<For>& outer,
                                     const std::vector<For>& inner, const Sampler& sampler,
                                     int64_t lineBytes) {
  if (access.indices.size() != 1 || access.indices[0].type().isVector()) return std::nullopt;
  const Expr& index = access.indices[0];
  std::optional<int64_t> origin = readsMemory(index) ? std::nullopt : sampler.at(index);
  if (!origin) return std::nullopt;
  auto reachOf = [&](const For& loop, int64_t steps) {
    return uses(index, loop.var) ? sampler.at(index, loop.var, steps).value_or(*origin - 1) - *origin : 0;
  };

  Footprint footprint{.buffer = access.buffer, .step = reachOf(outer.back(), 1)};
  VarMap<Expr> firsts;
  std::vector<Motion> motions;
  for (const For& loop : inner) {
    firsts[loop.var] = intImm(0);
    int64_t trips = sampler.tripsOf(loop);
    int64_t reach = reachOf(loop, trips - 1);
    if (reach < 0 || !loop.min.is(0)) return std::nullopt;
    if (reach > 0) motions.push_back({&loop, trips, reach});
    footprint.isSweptAgain = footprint.isSweptAgain || (reach == 0 && trips > 1 && !isTileLoop(loop));
    footprint.hasSymbolicSize = footprint.hasSymbolicSize || (reach > 0 && !loop.extent.constant());
  }
  footprint.start = substitute(index, firsts);

  int64_t line = std::max<int64_t>(lineBytes / access.buffer->type.bytes(), 1);
  llvm::stable_sort(motions, [](const Motion& a, const Motion& b) { return a.stride() < b.stride(); });
  for (const Motion& motion : motions) {
    if (footprint.rows.empty() && motion.stride() < footprint.run + line) {
      footprint.run = std::min(footprint.run + motion.reach, kLargest);
      if (!isTileLoop(*motion.loop)) footprint.innerStep = std::max(footprint.innerStep, motion.stride());
      continue;
    }
    if (reachOf(*motion.loop, 1) != motion.stride()) return std::nullopt;
    VarMap<Expr> second = firsts;
    second[motion.loop->var] = intImm(1);
    Expr stride = Facts().simplify(substitute(index, second) - substitute(index, firsts));
    Footprint::Rows* last = footprint.rows.empty() ? nullptr : &footprint.rows.back();
    int64_t lastStride = last ? sampler.at(last->stride).value_or(1) : 0;
    if (last && motion.stride() % lastStride == 0 && motion.stride() / lastStride <= last->count) {
      last->count = std::min(last->count + motion.reach / lastStride, kLargest);
    } else {
      footprint.rows.push_back({stride, motion.trips, !isTileLoop(*motion.loop)});
    }
  }

  std::vector<int64_t> outerSteps;
  for (const For& loop : outer) outerSteps.push_back(reachOf(loop, 1));
  dropSeenRows(footprint, outerSteps, sampler);
  if (footprint.step > 0 && footprint.step < footprint.run) {
    footprint.start = footprint.start + (footprint.run - footprint.step);
    footprint.run = footprint.step;
  }
  if (!footprint.rows.empty()) footprint.run = ceilDiv(footprint.run, line) * line;
  return footprint.rows.size() <= kMostRows ? std::optional(footprint) : std::nullopt;
}

}  // namespace tirc::lower
