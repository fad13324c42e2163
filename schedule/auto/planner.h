#pragma once

// The state that the auto-scheduler's phases share.

#include <map>

#include "tirc/schedule/auto/auto_schedule.h"
#include "tirc/schedule/auto/register_tile.h"

namespace tirc::autos {

/// Below this many cycles of work, waking another thread costs more than it saves.
inline constexpr double kThreadCycles = 10000;

/// Bytes that a core moves in a cycle from the second-level cache, and from beyond it.
inline constexpr double kNearBandwidth = 32;
inline constexpr double kFarBandwidth = 12;

struct Planner {
  Schedule& schedule;
  const Machine& machine;
  const AutoOptions& options;
  /// By block.
  std::map<NodeId, RegisterTile> tiles;
  std::vector<Decision> decisions;

  /// The rank to take among alternatives of these costs, which are in rising order.
  size_t decide(std::string subject, std::vector<double> costs);
  /// Picks among values that the model does not price. The first is its favourite, and repeats do not count.
  int64_t pick(std::string subject, const std::vector<int64_t>& values);

  /// Runs steps that may be refused. If one is, the schedule is as it was and the result is false.
  bool attempt(Callback<void()> steps);
  void explain(const std::string& line) const;
  bool isScratch(const Buffer& buffer) const { return !parameterIndex(schedule.function(), buffer); }
  const RegisterTile* tileOf(const Stage& stage) const;
  /// The estimated cycles that one core takes for a box of a stage.
  double cyclesFor(const Stage& stage, const Box& box) const;
};

/// Inlines the stages that are cheaper to compute where they are read than to store.
void inlineStages(Planner& planner);
/// Gives a long reduction with too few results for the threads a partial result for each of them.
void splitLongReductions(Planner& planner);
/// Chooses each reduction's register tile, and adds the copies that feed and drain it.
void chooseRegisterTiles(Planner& planner);

}  // namespace tirc::autos
