#pragma once

// The outer part of a plan: a stage is cut into tiles, and the stages that feed it are computed tile by tile,
// so that what passes between them stays in a cache.

#include "tirc/schedule/auto/planner.h"

namespace tirc::autos {

struct Group {
  /// A loop over tiles that are `size` long on one axis of the last stage.
  struct Cut {
    size_t axis;
    int64_t size;
  };
  struct Member {
    size_t nest;
    /// How many of the cuts' loops are around it.
    size_t level;
    /// The member that takes each of its results straight from the register tile.
    std::optional<size_t> epilogue;
  };

  /// Outermost first.
  std::vector<Cut> cuts;
  /// How many of the outermost cuts are shared out among threads.
  size_t parallelCuts = 0;
  /// The last stage first, then against the order of the program.
  std::vector<Member> members;
  double cycles = 0;
};

/// The cheapest group that ends in `last`, which must be a stage, over the nests that are not yet `taken`.
Group planGroup(Planner& planner, const std::vector<Nest>& nests, size_t last,
                const std::vector<bool>& taken);

std::string describe(const std::vector<Nest>& nests, const Group& group);

/// Applies the plan. Throws if a step of the outer part is refused.
void emitGroup(Planner& planner, const std::vector<Nest>& nests, const Group& group);

}  // namespace tirc::autos
