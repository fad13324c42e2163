#include "tirc/schedule/primitives/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tirc/schedule/edit.h"
#include "tirc/schedule/primitives/compute_at.h"
#include "tirc/schedule/primitives/queries.h"

namespace tirc {
namespace {

/// SplitMix64. The standard distributions differ between libraries, and a seed must give one schedule.
uint64_t draw(Edit& edit) {
  uint64_t bits = edit.random += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

/// Deals out the prime factors of `extent` at random, keeping the last factor at most `lastLimit`.
std::vector<int64_t> drawFactors(Edit& edit, int64_t extent, size_t count, int64_t lastLimit) {
  constexpr int64_t kLargestTrialDivisor = 1 << 20;
  std::vector<int64_t> factors(count, 1);
  for (int64_t divisor = 2; extent > 1;) {
    if (divisor > kLargestTrialDivisor || divisor * divisor > extent) divisor = extent;
    if (extent % divisor != 0) {
      ++divisor;
      continue;
    }
    bool fitsLast = count == 1 || lastLimit < 0 || factors.back() <= lastLimit / divisor;
    factors[draw(edit) % (fitsLast ? count : count - 1)] *= divisor;
    extent /= divisor;
  }
  return factors;
}

/// From the last factor to the second, one that does not divide what is left takes all of it.
void repairFactors(std::vector<int64_t>& factors, int64_t extent) {
  for (size_t index = factors.size(); index-- > 1;) {
    if (factors[index] < 1 || extent % factors[index] != 0) factors[index] = extent;
    extent /= factors[index];
  }
  factors.front() = extent;
}

using Decision = std::optional<std::vector<int64_t>>;

/// Checks the arguments that both tilings have, and returns the extent if there is one to divide. If there
/// is not, it decides on [-1, 1, ...], where -1 is the factor that the split infers.
std::optional<int64_t> extentToTile(const Edit& edit, const LoopRef& loop, int64_t count,
                                    Decision& decision) {
  constexpr int64_t kMostFactors = 64;
  if (count < 1 || count > kMostFactors) {
    throw error("bad-argument", "`n` must be from 1 to {}, not {}", kMostFactors, count);
  }
  if (decision && decision->size() != count) {
    throw error("bad-decision", "the decision has {} factors, but `n` is {}", decision->size(), count);
  }
  std::optional<int64_t> extent = edit.pathTo(loop).back().to<For>().extent.constant();
  if (extent > 0) return extent;
  decision.emplace(count, 1);
  decision->front() = -1;
  return std::nullopt;
}

std::vector<IntArg> factorsOf(const std::vector<int64_t>& decision) {
  std::vector<IntArg> factors;
  for (int64_t factor : decision) factors.push_back(factor < 0 ? kInferred : factor);
  return factors;
}

/// Whether compute_at takes the block to this location.
bool rehearse(Edit& edit, const BlockRef& block, NodeId location) {
  Edit trial = edit;
  try {
    ComputeAt{block, {location}, /*preserveUnitLoops=*/true}.apply(trial);
  } catch (const Error&) {
    return false;
  }
  edit.rehearsal = {block.id, location, edit.function.body, trial.function.body};
  return true;
}

/// Whether the loop feeds only spatial iterators, by the kinds that the nearest blocks declare.
bool isSpatial(const Stmt& loop) {
  return std::ranges::all_of(childBlocks(loop), [&](const Stmt& block) {
    return std::ranges::all_of(block.to<Block>().iters, [&](const BlockIter& iter) {
      return iter.kind == IterKind::Spatial || !uses(iter.binding, loop.to<For>().var);
    });
  });
}

struct Place {
  int64_t decision;
  NodeId id;
};

/// TVM's candidates, in order and before legality: of the loops around all consumers, those with more than
/// one iteration, up to the last spatial one and short of any spatial one that is inside a reduction.
std::vector<Place> candidatePlaces(const Edit& edit, const BlockRef& block) {
  std::vector<Place> places = {{-2, kInlineInstead}, {-1, kStayInPlace}};
  std::vector<Stmt> consumers = consumersOf(edit.pathTo(block));
  if (consumers.empty()) return places;
  std::vector<Stmt> loops = loopsAbove(edit.pathTo(BlockRef(consumers.front().id())));
  Path last = edit.pathTo(BlockRef(consumers.back().id()));
  while (!loops.empty() &&
         (std::ranges::count(last, loops.back().id(), &Stmt::id) == 0 || !isSpatial(loops.back()))) {
    loops.pop_back();
  }
  bool insideReduction = false;
  for (size_t depth = 0; depth < loops.size(); ++depth) {
    if (loops[depth].to<For>().extent.is(1)) continue;
    bool spatial = isSpatial(loops[depth]);
    if (spatial && insideReduction) break;
    insideReduction = !spatial;
    places.push_back({static_cast<int64_t>(depth), loops[depth].id()});
  }
  return places;
}

}  // namespace

IntArg SampleCategorical::apply(Edit& edit) {
  if (candidates.empty() || candidates.size() != probabilities.size()) {
    throw error("bad-argument", "there are {} candidates and {} probabilities, and each candidate needs one",
                candidates.size(), probabilities.size());
  }
  double total = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  if (!std::isfinite(total) || total <= 0 || std::ranges::min(probabilities) < 0) {
    throw error("bad-argument", "the probabilities must be finite, not negative, and not all zero");
  }
  if (!decision) {
    double point = std::ldexp(static_cast<double>(draw(edit) >> 11), -53) * total;
    for (size_t index = 0; index < candidates.size() && point >= 0; ++index) {
      if (probabilities[index] > 0) decision = index;
      point -= probabilities[index];
    }
  }
  if (*decision < 0 || *decision >= candidates.size()) {
    throw error("bad-decision", "decision {} is not a position among the {} candidates", *decision,
                candidates.size())
        .help("the decision counts candidates from 0; it is not the chosen value");
  }
  return candidates[*decision];
}

std::vector<IntArg> SamplePerfectTile::apply(Edit& edit) {
  if (std::optional<int64_t> extent = extentToTile(edit, loop, count, decision)) {
    if (!decision) decision = drawFactors(edit, *extent, count, maxInnermostFactor);
    repairFactors(*decision, *extent);
  }
  return factorsOf(*decision);
}

std::vector<IntArg> SamplePartitionedTile::apply(Edit& edit) {
  std::optional<int64_t> extent = extentToTile(edit, loop, count, decision);
  if (partitionPosition < 0 || partitionPosition >= count || innerPartFactor < 1) {
    throw error("bad-argument", "`partition_pos` must be from 0 to {}, and `innerpart_factor` positive",
                count - 1);
  }
  if (!extent) return factorsOf(*decision);
  if (*extent % innerPartFactor != 0) {
    decision.emplace(count, 1);
    decision->front() = -1;
    return factorsOf(*decision);
  }
  if (!decision) {
    decision = drawFactors(edit, *extent / innerPartFactor, count, -1);
    std::vector<int64_t> inner = drawFactors(edit, innerPartFactor, count - partitionPosition, -1);
    for (size_t index = 0; index < inner.size(); ++index)
      (*decision)[partitionPosition + index] *= inner[index];
  }
  repairFactors(*decision, *extent);
  int64_t innerPart =
      std::accumulate(decision->begin() + partitionPosition, decision->end(), int64_t{1}, std::multiplies());
  if (innerPart % innerPartFactor != 0) {
    decision.emplace(count, 1);
    decision->front() = *extent / innerPartFactor;
    (*decision)[partitionPosition] = innerPartFactor;
  }
  return factorsOf(*decision);
}

LoopRef SampleComputeLocation::apply(Edit& edit) {
  std::vector<Place> places = candidatePlaces(edit, block);
  auto isIllegal = [&](const Place& place) { return !rehearse(edit, block, place.id); };
  Place chosen{-1, kStayInPlace};
  if (decision) {
    auto fits = [&](const Place& place) { return place.decision <= *decision && !isIllegal(place); };
    if (auto found = std::find_if(places.rbegin(), places.rend(), fits); found != places.rend())
      chosen = *found;
  } else {
    std::erase_if(places, isIllegal);
    chosen = places[draw(edit) % places.size()];
  }
  decision = chosen.decision;
  return {chosen.id};
}

}  // namespace tirc
