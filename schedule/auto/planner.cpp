#include "tirc/schedule/auto/planner.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

#include "tirc/schedule/auto/tile_cost.h"

namespace tirc::autos {

bool Planner::attempt(Callback<void()> steps) {
  try {
    return schedule.attempt([&] {
      steps();
      return true;
    });
  } catch (const Error& refusal) {
    explain(fmt::format("a step was refused and undone: {}", refusal.what()));

    return false;
  }
}

size_t Planner::decide(std::string subject, std::vector<double> costs) {
  if (costs.size() < 2) return 0;
  size_t rank = decisions.size() < options.choices.size() ? options.choices[decisions.size()] : 0;
  double best = costs.front();
  for (double& cost : costs) cost /= best;
  rank = std::min(rank, costs.size() - 1);
  decisions.push_back({std::move(subject), std::move(costs)});
  return rank;
}

int64_t Planner::pick(std::string subject, const std::vector<int64_t>& values) {
  constexpr double kPenalty = 0.03;
  std::vector<int64_t> distinct;
  std::vector<double> costs;
  for (int64_t value : values) {
    if (llvm::is_contained(distinct, value)) continue;
    costs.push_back(1 + kPenalty * static_cast<double>(distinct.size()));
    distinct.push_back(value);
  }
  return distinct[decide(std::move(subject), std::move(costs))];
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
