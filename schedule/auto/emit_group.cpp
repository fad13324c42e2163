// emitGroup, declared in group.h.

#include "tirc/schedule/auto/group.h"
#include "tirc/schedule/auto/inner_loops.h"
#include "tirc/schedule/primitives/compute_at.h"
#include "tirc/schedule/primitives/fuse.h"
#include "tirc/schedule/primitives/loop_kind.h"
#include "tirc/schedule/primitives/split.h"

namespace tirc::autos {
namespace {

/// Cuts the last stage into tiles. Returns the loops over the tiles, and leaves those inside one in `loops`.
std::vector<LoopRef> cutIntoTiles(Schedule& schedule, const Group& group, AxisLoops& loops) {
  std::vector<LoopRef> tileLoops;
  for (const auto& [axis, size] : group.cuts) {
    if (size == 1) {
      tileLoops.push_back(*std::exchange(loops[axis], std::nullopt));
      continue;
    }
    std::vector<LoopRef> parts = schedule.run(Split{.loop = *loops[axis], .factors = {kInferred, size}});
    tileLoops.push_back(parts[0]);
    loops[axis] = parts[1];
  }
  std::vector<LoopRef> order = tileLoops;
  for (const std::optional<LoopRef>& loop : loops) {
    if (loop) order.push_back(*loop);
  }
  arrange(schedule, order);
  return tileLoops;
}

}  // namespace

void emitGroup(Planner& planner, const std::vector<Nest>& nests, const Group& group) {
  Schedule& schedule = planner.schedule;
  size_t last = group.members.front().nest;
  std::map<size_t, AxisLoops> loops;
  for (const Axis& axis : nests[last].stage->axes) loops[last].emplace_back(LoopRef{axis.loop});
  std::vector<LoopRef> tileLoops = cutIntoTiles(schedule, group, loops[last]);
  for (const Group::Member& member : group.members) {
    if (member.nest == last) continue;
    const Stage& stage = *nests[member.nest].stage;
    schedule.run(ComputeAt{{BlockRef(stage.block), tileLoops[member.level - 1], true}});
    loops[member.nest] = loopsAfterMove(schedule, BlockRef(stage.block), stage.axes.size());
  }

  std::map<size_t, bool> takesRegisters;
  for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
    const Stage& stage = *nests[member->nest].stage;
    const RegisterTile* tile = planner.tileOf(stage);
    std::optional<LoopRef> finished;
    bool isTiled = planner.attempt([&] {
      if (tile) finished = tileReduction(planner, stage, *tile, loops[member->nest]);
      if (!stage.isReduction()) emitMap(planner, stage, loops[member->nest], takesRegisters[member->nest]);
    });
    if (!tile || !isTiled || !member->epilogue) continue;
    // With no loop of its own left, the tile is the register tile, and the epilogue follows it already.
    const Stage& epilogue = *nests[*member->epilogue].stage;
    takesRegisters[*member->epilogue] = !finished || planner.attempt([&] {
      schedule.run(ReverseComputeAt{{BlockRef(epilogue.block), *finished, true}});
      loops[*member->epilogue] = loopsAfterMove(schedule, BlockRef(epilogue.block), epilogue.axes.size());
    });
    if (tile->isTransposed) takesRegisters[*member->epilogue] = false;
  }

  if (group.parallelCuts == 0) return;
  tileLoops.resize(group.parallelCuts);
  schedule.run(Parallel{tileLoops.size() == 1 ? tileLoops[0] : schedule.run(Fuse{.loops = tileLoops})});
}

}  // namespace tirc::autos
