#include "tirc/schedule/auto/carver.h"

#include "tirc/schedule/primitives/fuse.h"
#include "tirc/schedule/primitives/loop_kind.h"
#include "tirc/schedule/primitives/queries.h"
#include "tirc/schedule/primitives/reorder.h"
#include "tirc/schedule/primitives/split.h"

namespace tirc::autos {

AxisLoops loopsAfterMove(Schedule& schedule, const BlockRef& block, size_t axes) {
  std::vector<LoopRef> loops = schedule.run(GetLoops{block});
  return {loops.end() - axes, loops.end()};
}

void arrange(Schedule& schedule, const std::vector<LoopRef>& order) {
  for (size_t i = 1; i < order.size(); ++i) {
    if (schedule.get(order[i - 1]).body.id() != order[i].id) return schedule.run(Reorder{order});
  }
}

std::optional<int64_t> Carver::constantExtent(size_t axis) const {
  return loops_[axis] ? schedule_.get(*loops_[axis]).extent.constant() : 1;
}

void Carver::take(size_t axis, int64_t size, LoopKind kind) {
  if (!loops_[axis] || size <= 1) return;
  if (constantExtent(axis) && extent(axis) <= size) return takeRest(axis, kind);
  std::vector<LoopRef> parts = schedule_.run(Split{.loop = *loops_[axis], .factors = {kInferred, size}});
  loops_[axis] = parts[0];
  pieces_.push_back({parts[1], kind});
}

void Carver::takeRest(size_t axis, LoopKind kind) {
  if (loops_[axis]) pieces_.push_back({*loops_[axis], constantExtent(axis) == 1 ? LoopKind::Serial : kind});
  loops_[axis].reset();
}

void Carver::fuse(size_t outer, size_t inner) {
  arrange(schedule_, {*loops_[outer], *loops_[inner]});
  loops_[inner] = schedule_.run(Fuse{.loops = {*loops_[outer], *loops_[inner]}});
  loops_[outer].reset();
}

std::optional<LoopRef> Carver::outside(size_t count) const {
  return count < pieces_.size() ? std::optional(pieces_[count].first) : std::nullopt;
}

void Carver::finish() {
  for (size_t axis = loops_.size(); axis-- > 0;) takeRest(axis);
  std::vector<LoopRef> order;
  for (auto piece = pieces_.rbegin(); piece != pieces_.rend(); ++piece) order.push_back(piece->first);
  arrange(schedule_, order);
  for (const auto& [loop, kind] : pieces_) {
    if (kind == LoopKind::Unrolled) schedule_.run(Unroll{loop});
  }
  for (const auto& [loop, kind] : pieces_) {
    if (kind == LoopKind::Vectorized) schedule_.run(Vectorize{loop});
  }
}

}  // namespace tirc::autos
