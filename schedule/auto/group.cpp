#include "tirc/schedule/auto/group.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tirc/ir/build.h"

namespace tirc::autos {
namespace {

/// The hardware takes a few pages to get a stream going, and runs on past its end.
constexpr double kPrefetchReach = 32768;
/// Cycles to start a stage's loops once.
constexpr double kEntryCycles = 30;
/// A long chain is planned in several groups, which keeps planning linear in the size of the kernel.
constexpr size_t kMostCandidates = 12;

/// A stage that could join the group: all that read it are the last stage or other candidates.
struct Candidate {
  struct Use {
    size_t consumer;
    const Operand* read;
    const Operand* written;
  };

  size_t nest;
  const Stage* stage;
  std::vector<Use> uses;
  /// For each axis, the last stage's axis that it follows one for one.
  std::vector<std::optional<size_t>> follows;
  std::optional<size_t> epilogue;
  /// What it costs in a group of its own.
  double cyclesApart = 0;
};

class Search {
 public:
  Search(const Planner& planner, const std::vector<Nest>& nests, size_t last, const std::vector<bool>& taken)
      : planner_(planner), machine_(planner.machine), last_(*nests[last].stage), whole_(last_.wholeBox()) {
    candidates_.push_back({last, &last_});
    for (size_t axis = 0; axis < whole_.size(); ++axis) candidates_[0].follows.emplace_back(axis);
    for (size_t index = last; index-- > 0 && candidates_.size() < kMostCandidates;) {
      if (!taken[index] && nests[index].stage) addIfEnclosed(nests, index);
    }
  }

  Ranking<Group> run() {
    std::vector<size_t> axes;
    for (size_t axis = 0; axis < whole_.size(); ++axis) {
      if (!last_.axes[axis].isReduction && whole_[axis] > 1) axes.push_back(axis);
    }
    consider({});
    searchPrefixes({}, axes);
    // One axis may also be left whole, as a softmax's must, or be cut outside or inside the others, as the
    // columns of a product are.
    for (size_t position = 0; position < axes.size(); ++position) {
      std::vector<size_t> others = axes;
      others.erase(others.begin() + position);
      if (position + 1 < axes.size()) searchPrefixes({}, others);
      if (!isPanelAxis(axes[position])) continue;
      for (int64_t size : sizesFor(axes[position])) searchPrefixes(Group::Cut{axes[position], size}, others);
    }
    return ranking_;
  }

 private:
  /// Whether a result of nest `index` is scratch that only it writes and only the candidates read.
  bool isEnclosed(const std::vector<Nest>& nests, size_t index, const Buffer& result) const {
    return planner_.isScratch(result) && llvm::all_of(llvm::seq(nests.size()), [&](size_t other) {
             if (other == index) return true;
             return !llvm::is_contained(nests[other].writes, result) &&
                    (!llvm::is_contained(nests[other].reads, result) ||
                     llvm::any_of(candidates_,
                                  [&](const Candidate& candidate) { return candidate.nest == other; }));
           });
  }

  void addIfEnclosed(const std::vector<Nest>& nests, size_t index) {
    const Stage& stage = *nests[index].stage;
    Candidate candidate{index, &stage};
    candidate.follows.resize(stage.axes.size());
    for (const Operand& output : stage.outputs) {
      for (size_t consumer = 0; consumer < candidates_.size(); ++consumer) {
        for (const Operand& read : candidates_[consumer].stage->inputs) {
          if (read.buffer == output.buffer) candidate.uses.push_back({consumer, &read, &output});
        }
      }
    }
    if (stage.isPrepared || candidate.uses.empty() ||
        !llvm::all_of(stage.outputs, [&](auto& output) { return isEnclosed(nests, index, output.buffer); })) {
      return;
    }
    const Candidate::Use& first = candidate.uses.front();
    size_t followed = 0;
    for (size_t i = 0; i < first.read->dimensions.size(); ++i) {
      std::optional<size_t> theirs = first.read->dimensions[i].bareAxis();
      std::optional<size_t> ours = first.written->dimensions[i].bareAxis();
      if (theirs && ours) candidate.follows[*ours] = candidates_[first.consumer].follows[*theirs];
      followed += theirs || first.read->dimensions[i].extent == 1 ? 1 : 0;
    }
    const RegisterTile* tile = planner_.tileOf(stage);
    const Stage& reader = *candidates_[first.consumer].stage;
    bool isTaken = std::any_of(candidates_.begin(), candidates_.end(),
                               [&](auto& c) { return c.epilogue == first.consumer; });
    if (tile && !stage.axes[tile->vectorAxis].isReduction && tile->reductionBlock == 0 &&
        candidate.uses.size() == 1 && !isTaken && !reader.isReduction() &&
        followed == first.read->dimensions.size() &&
        pointsIn(reader.wholeBox()) == first.read->elementsOver(reader.wholeBox())) {
      candidate.epilogue = first.consumer;
    }
    Box box = stage.wholeBox();
    double bytes = stage.output().bytesOver(box);
    double alone =
        planner_.cyclesFor(stage, box) +
        bytes / (bytes * 2 > static_cast<double>(machine_.l2Bytes) ? kFarBandwidth / 2 : kNearBandwidth);
    for (const Operand& input : stage.inputs) alone += fetchCycles(input, box);
    // In a group of its own, a register tile would still fetch its inputs more than once.
    if (tile) alone *= 1.25;
    candidate.cyclesApart = std::min(alone, alone / machine_.threads + kThreadCycles / 2);
    candidates_.push_back(std::move(candidate));
  }

  /// The multiple in which the members' register tiles and vectors want an axis of the last stage.
  int64_t grainOf(size_t axis) const {
    int64_t grain = 1;
    for (const Candidate& candidate : candidates_) {
      for (size_t own = 0; own < candidate.follows.size(); ++own) {
        if (candidate.follows[own] != axis) continue;
        const Stage& stage = *candidate.stage;
        const RegisterTile* tile = planner_.tileOf(stage);
        if (tile) grain = std::lcm(grain, tile->grain(own));
        if (stage.stencilAxis() == own) grain = std::lcm(grain, stage.stencilRows());
        bool matters = 16 * pointsIn(stage.wholeBox()) > pointsIn(whole_);
        if (!tile && matters && isContiguousSomewhere(stage, own) && !isPanelAxis(axis)) {
          grain =
              std::lcm(grain, std::max(machine_.cacheLineBytes, machine_.vectorBytes) / stage.narrowestBytes);
        }
      }
    }
    return std::max<int64_t>(grain, 1);
  }

  static bool isContiguousSomewhere(const Stage& stage, size_t axis) {
    bool variesElsewhere = stage.outputAxis() != axis;
    return !variesElsewhere ||
           std::any_of(stage.inputs.begin(), stage.inputs.end(), [&](const Operand& input) {
             return input.motions[axis].isContiguous() && stage.outputAxis() &&
                    input.motions[*stage.outputAxis()].isUsed;
           });
  }

  /// Whether some register tile runs its lanes along this axis of the last stage.
  bool isPanelAxis(size_t axis) const {
    return std::any_of(candidates_.begin(), candidates_.end(), [&](const Candidate& candidate) {
      const RegisterTile* tile = planner_.tileOf(*candidate.stage);
      return tile && candidate.follows[tile->vectorAxis] == axis &&
             !candidate.stage->axes[tile->vectorAxis].isReduction;
    });
  }

  /// Whether every register tile's vector inputs move with this axis, so that nothing is shared along it.
  bool isBatchAxis(size_t axis) const {
    return std::all_of(candidates_.begin(), candidates_.end(), [&](const Candidate& candidate) {
      auto own = std::find(candidate.follows.begin(), candidate.follows.end(), axis);
      return !planner_.tileOf(*candidate.stage) || own == candidate.follows.end() ||
             std::all_of(
                 candidate.stage->inputs.begin(), candidate.stage->inputs.end(),
                 [&](const Operand& input) { return input.motions[own - candidate.follows.begin()].isUsed; });
    });
  }

  const std::set<int64_t>& sizesFor(size_t axis) {
    auto [entry, isNew] = sizes_.try_emplace(axis);
    if (!isNew) return entry->second;
    int64_t grain = grainOf(axis);
    int64_t grains = ceilDiv(whole_[axis], grain);
    bool isSymbolic = last_.axes[axis].isSymbolic;
    // The real size of a symbolic axis may be small, and must still give every thread a tile.
    constexpr int64_t kLargestSymbolicTile = 32;
    for (int64_t count = 1;
         count < grains && (!isSymbolic || count == 1 || count * grain <= kLargestSymbolicTile); count *= 2) {
      entry->second.insert(count * grain);
      if (!isSymbolic) entry->second.insert(ceilDiv(grains, std::max(machine_.threads, 2) * count) * grain);
    }
    return entry->second;
  }

  /// Tries the tiles that take one value of each of the first axes, a run of the next, and all of the rest.
  void searchPrefixes(std::optional<Group::Cut> panel, const std::vector<size_t>& axes) {
    std::vector<Group::Cut> cuts;
    auto considerWithPanel = [&] {
      if (!panel) return consider(cuts);
      std::vector<Group::Cut> all = cuts;
      all.insert(std::find_if_not(all.begin(), all.end(), [&](auto& cut) { return isBatchAxis(cut.axis); }),
                 *panel);
      consider(all);
    };
    if (panel) considerWithPanel();
    for (size_t axis : axes) {
      for (int64_t size : sizesFor(axis)) {
        cuts.push_back({axis, size});
        considerWithPanel();
        cuts.pop_back();
      }
      if (!sizesFor(axis).empty()) cuts.push_back({axis, *sizesFor(axis).begin()});
    }
  }

  /// The box of each candidate that a box of the last stage needs.
  std::vector<Box> boxesFor(const Box& lastBox) const {
    std::vector<Box> boxes{lastBox};
    for (size_t index = 1; index < candidates_.size(); ++index) {
      const Stage& stage = *candidates_[index].stage;
      Box box(stage.axes.size(), 0);
      for (const Candidate::Use& use : candidates_[index].uses) {
        Box needed(box.size(), 1);
        for (size_t i = 0; i < use.written->dimensions.size(); ++i) {
          const Dimension& written = use.written->dimensions[i];
          const Dimension& read = use.read->dimensions[i];
          int64_t size = read.isIrregular ? read.extent : read.sizeOver(boxes[use.consumer]);
          for (const Dimension::Term& term : written.terms) {
            auto steps = static_cast<int64_t>(std::llround(static_cast<double>(size) / term.scale));
            needed[term.axis] = written.isIrregular || written.terms.size() > 1
                                    ? stage.axes[term.axis].extent
                                    : std::max(needed[term.axis], steps);
          }
        }
        for (size_t axis = 0; axis < box.size(); ++axis) {
          bool isFree = stage.axes[axis].isReduction || !use.written->motions[axis].isRegular;
          box[axis] = std::min(isFree ? stage.axes[axis].extent : std::max(box[axis], needed[axis]),
                               stage.axes[axis].extent);
        }
      }
      boxes.push_back(std::move(box));
    }
    return boxes;
  }

  /// Bringing a box of an operand from beyond the core's own caches. Short runs waste lines and prefetches.
  double fetchCycles(const Operand& operand, const Box& box) const {
    double bytes = operand.bytesOver(box);
    double run = operand.runOver(box) * static_cast<double>(operand.elementBytes());
    double restarts = run < bytes ? 0.25 / (1 + run / kPrefetchReach) : 0;
    return bytes * (1 + 2 * machine_.cacheLineBytes / run + restarts) / kFarBandwidth;
  }

  struct Placement {
    size_t level = 0;
    /// How often it runs in one task.
    double runs = 0;
    bool isMember = false;
  };

  bool isMemberResult(const Buffer& buffer, const std::vector<Placement>& placements) const {
    for (size_t index = 1; index < placements.size(); ++index) {
      if (placements[index].isMember && candidates_[index].stage->output().buffer == buffer) return true;
    }
    return false;
  }

  /// The cycles that one task spends on moving data, given where each member is.
  double trafficCycles(const std::vector<std::vector<Box>>& boxes, const std::vector<Placement>& placements,
                       double rounds, bool isParallel) const {
    double cycles = fetchCycles(last_.output(), boxes.back()[0]) * placements[0].runs;
    double resident = 0;
    double passed = 0;
    double reread = 0;
    double streamed = last_.output().bytesOver(boxes.back()[0]);
    std::vector<Buffer> fetched;
    for (size_t index = 0; index < placements.size(); ++index) {
      const auto& [level, runs, isMember] = placements[index];
      if (!isMember) continue;
      const Stage& stage = *candidates_[index].stage;
      const Box& box = boxes[level][index];
      const RegisterTile* tile = planner_.tileOf(stage);
      if (index > 0 && (!candidates_[index].epilogue || tile->isTransposed)) {
        Box kept = box;
        if (candidates_[index].epilogue)
          kept[tile->vectorAxis] = std::min(kept[tile->vectorAxis], tile->width());
        resident += stage.output().bytesOver(kept);
        passed +=
            static_cast<double>(1 + candidates_[index].uses.size()) * runs * stage.output().bytesOver(box);
      }
      for (const Operand& input : stage.inputs) {
        bool isInside = isMemberResult(input.buffer, placements);
        // The outer of the register tile's loops sweeps the inputs that it does not move.
        if (tile && input.motions[tile->vectorAxis].isUsed != tile->isTransposed) {
          double sweeps = sweepsOver(stage, *tile, input, box);
          double part = tile->reductionBlock == 0 ? 1
                                                  : static_cast<double>(tile->reductionBlock) /
                                                        static_cast<double>(box[tile->blockedAxis]);
          if (sweeps > 1) resident += input.bytesOver(box) * (isInside ? part - 1 : part);
          reread += std::max(runs * sweeps - (isInside ? 1 : runs), 0.0) * input.bytesOver(box);
        }
        if (isInside) continue;
        if (llvm::is_contained(fetched, input.buffer)) {
          // A second reader needs it to have stayed, as if it were a member's result.
          resident += input.bytesOver(box) / 2;
          passed += runs * input.bytesOver(box);
          continue;
        }
        fetched.push_back(input.buffer);
        // What stays in the second-level cache from tile to tile is fetched once.
        size_t from = level;
        while (from > 0 && input.bytesOver(boxes[from - 1][index]) == input.bytesOver(box)) --from;
        bool stays = from == 0 && input.bytesOver(box) * 2 <= static_cast<double>(machine_.l2Bytes);
        cycles += fetchCycles(input, box) * (stays ? 1 / rounds : runs);
        // Scratch that every thread reads was written by one of them, and travels from core to core.
        if (from == 0 && isParallel && planner_.isScratch(input.buffer))
          cycles += fetchCycles(input, box) / rounds;
        streamed += input.bytesOver(box);
      }
    }
    auto missing = [](double bytes, double capacity) { return std::clamp(bytes / capacity - 1, 0.0, 1.0); };
    // What streams in and out takes its room in the first-level cache too, and so does the next tile's.
    return cycles +
           passed * missing(resident + 2 * streamed, 0.85 * static_cast<double>(machine_.l1Bytes)) /
               kNearBandwidth +
           (passed + reread / 2) * missing(resident, 0.52 * static_cast<double>(machine_.l2Bytes)) /
               kFarBandwidth;
  }

  /// How often the register tiles of a box go through an input.
  static double sweepsOver(const Stage& stage, const RegisterTile& tile, const Operand& input,
                           const Box& box) {
    double sweeps = 1;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      if (!input.motions[axis].isUsed && !stage.axes[axis].isReduction)
        sweeps *= static_cast<double>(ceilDiv(box[axis], tile.grain(axis)));
    }
    return sweeps;
  }

  void consider(const std::vector<Group::Cut>& cuts) {
    Box box = whole_;
    std::vector<std::vector<Box>> boxes{boxesFor(box)};
    for (const Group::Cut& cut : cuts) {
      box[cut.axis] = cut.size;
      boxes.push_back(boxesFor(box));
    }
    for (size_t parallel = 0; parallel <= (machine_.threads > 1 ? cuts.size() : 0); ++parallel)
      evaluate(cuts, boxes, parallel);
  }

  void evaluate(const std::vector<Group::Cut>& cuts, const std::vector<std::vector<Box>>& boxes,
                size_t parallel) {
    double tasks = 1;
    std::vector<double> runsAt(parallel + 1, 1.0);
    for (size_t i = 0; i < cuts.size(); ++i) {
      double tiles = static_cast<double>(whole_[cuts[i].axis]) / static_cast<double>(cuts[i].size);
      if (i < parallel) tasks *= std::ceil(tiles);
      if (i >= parallel) runsAt.push_back(runsAt.back() * tiles);
    }
    double rounds = std::ceil(tasks / machine_.threads);
    Group group{cuts, parallel};
    std::vector<Placement> placements;
    double task = 0;
    for (size_t index = 0; index < candidates_.size(); ++index) {
      const Candidate& candidate = candidates_[index];
      Placement place{.level = cuts.size(), .isMember = index == 0 || !cuts.empty()};
      for (const Candidate::Use& use : candidate.uses) {
        place.level = std::min(place.level, placements[use.consumer].level);
        place.isMember = place.isMember && placements[use.consumer].isMember;
      }
      while (index > 0 && place.level > std::max<size_t>(parallel, 1) &&
             boxes[place.level - 1][index] == boxes[place.level][index]) {
        --place.level;
      }
      place.runs = runsAt[place.level];
      const Box& box = boxes[place.level][index];
      double cycles =
          place.isMember ? place.runs * (planner_.cyclesFor(*candidate.stage, box) + kEntryCycles) : 0;
      // A member's inputs are fetched again along with what it repeats.
      double repeats = rounds * place.runs * pointsIn(box) * machine_.threads / pointsIn(boxes[0][index]);
      if (index > 0 && repeats > 1.01 &&
          rounds * cycles * (repeats > 1.5 * machine_.threads ? 2 : 1) > candidate.cyclesApart)
        place.isMember = false;
      task += place.isMember ? cycles : 0;
      group.cycles += place.isMember ? 0 : candidate.cyclesApart;
      placements.push_back(place);
    }
    group.cycles += rounds * (task + trafficCycles(boxes, placements, rounds, parallel > 0)) +
                    (parallel > 0 ? kThreadCycles / 2 : 0);
    if (!ranking_.couldKeep(group.cycles)) return;
    for (size_t index = 0; index < candidates_.size(); ++index) {
      const Candidate& candidate = candidates_[index];
      if (!placements[index].isMember) continue;
      group.members.push_back(
          {candidate.nest, placements[index].level,
           candidate.epilogue ? std::optional(candidates_[*candidate.epilogue].nest) : std::nullopt});
    }
    std::vector<int64_t> family{static_cast<int64_t>(parallel), std::ssize(group.members)};
    for (const Group::Cut& cut : cuts) family.push_back(static_cast<int64_t>(cut.axis));
    ranking_.add(group.cycles, std::move(family), group);
  }

  const Planner& planner_;
  const Machine& machine_;
  const Stage& last_;
  Box whole_;
  std::vector<Candidate> candidates_;
  std::map<size_t, std::set<int64_t>> sizes_;
  Ranking<Group> ranking_{32, 6};
};

}  // namespace

Group planGroup(Planner& planner, const std::vector<Nest>& nests, size_t last,
                const std::vector<bool>& taken) {
  Ranking<Group> ranking = Search(planner, nests, last, taken).run();
  return ranking
      .entries()[planner.decide(fmt::format("the tiles of `{}`", nests[last].stage->name), ranking.costs())]
      .plan;
}

std::string describe(const std::vector<Nest>& nests, const Group& group) {
  const Stage& last = *nests[group.members.front().nest].stage;
  std::string text = fmt::format("`{}` runs", last.name);
  for (const Group::Cut& cut : group.cuts) {
    text += fmt::format("{} {} of `{}`", &cut == group.cuts.data() ? " in tiles of" : " by", cut.size,
                        last.axes[cut.axis].iterator.name());
  }
  text += group.parallelCuts > 0 ? " on all threads" : " on one thread";
  for (size_t i = 1; i < group.members.size(); ++i) {
    text += fmt::format(
        "{} `{}`", i == 1 ? ", and so that their results stay in cache each tile computes its part of" : ",",
        nests[group.members[i].nest].stage->name);
  }
  return text + fmt::format("; an estimated {:.0f} cycles", group.cycles);
}

}  // namespace tirc::autos
