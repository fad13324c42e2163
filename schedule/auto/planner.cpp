#include "tirc/schedule/auto/planner.h"

#include <algorithm>
#include <cmath>

namespace tirc::autos {

bool Planner::attempt(Callback<void()> steps) {
  Schedule before = schedule;
  try {
    steps();
    return true;
  } catch (const Error& refusal) {
    explain(fmt::format("a step was refused and undone: {}", refusal.what()));
    schedule = std::move(before);
    return false;
  }
}

void Planner::explain(const std::string& line) const {
  if (options.explain) options.explain(line);
}

const RegisterTile* Planner::tileOf(const Stage& stage) const {
  auto found = tiles.find(stage.block);
  return found == tiles.end() ? nullptr : &found->second;
}

double Planner::cyclesFor(const Stage& stage, const Box& box) const {
  if (const RegisterTile* tile = tileOf(stage)) return autos::cyclesFor(stage, *tile, box, machine);
  std::optional<size_t> axis = stage.outputAxis();
  double accesses = 2;
  for (const Operand& input : stage.inputs) {
    bool turns = axis && input.motions[*axis].isUsed && !input.motions[*axis].isContiguous();
    accesses += input.accesses * (turns ? 6 : 1);
  }
  double perVector = std::max(stage.operations / (machine.fmaPorts + 0.5), accesses / machine.loadPorts);
  if (!axis) return pointsIn(box) * perVector;
  auto run = static_cast<double>(box[*axis]);
  double vectors = std::ceil(run * static_cast<double>(stage.widestBytes) / machine.vectorBytes);
  return pointsIn(box) / run * (vectors * perVector + 1);
}

}  // namespace tirc::autos
