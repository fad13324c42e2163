#include "tirc/compiler/tune/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tirc/schedule/trace/writer.h"

namespace tirc {
namespace {

// Scores are logarithms of cost, so 0.01 is one per cent.
/// The tuner is there because the model errs, so its opinion counts for only this much.
constexpr double kTrustInModel = 0.25;
/// Each try at one decision makes the next less pressing, so that all decisions get their turn.
constexpr double kRepetition = 0.006;
/// A change that was measured elsewhere must have gained more than noise to go ahead of an untried one.
constexpr double kNoise = 0.04;
/// Plans that are this much slower than the best lead nowhere.
constexpr double kDeadEnd = 1.15;

void dropTrailingZeros(std::vector<size_t>& choices) {
  while (!choices.empty() && choices.back() == 0) choices.pop_back();
}

}  // namespace

std::vector<std::string> Candidate::changes() const {
  std::vector<std::string> lines;
  for (size_t i = 0; i < decisions.size(); ++i) {
    const std::vector<double>& costs = decisions[i].costs;
    if (rankAt(i) == 0 || rankAt(i) >= costs.size()) continue;
    lines.push_back(fmt::format("{}: alternative {} of {}, which the model put at {:.2f}x the cost",
                                decisions[i].subject, rankAt(i) + 1, costs.size(), costs[rankAt(i)]));
  }
  return lines;
}

Search::Search(Schedule unscheduled, Plans plans, Share share)
    : unscheduled_(std::move(unscheduled)), plans_(std::move(plans)), share_(share), planned_{{}} {
  keep(plan({}))->ratio = 1;
}

Candidate Search::plan(std::vector<size_t> choices) const {
  Candidate candidate{unscheduled_};
  candidate.decisions = plans_(candidate.schedule, choices);
  candidate.trace = traceToJson(candidate.schedule.trace());
  choices.resize(candidate.decisions.size());
  for (size_t i = 0; i < choices.size(); ++i)
    choices[i] = std::min(choices[i], candidate.decisions[i].costs.size() - 1);
  dropTrailingZeros(choices);
  candidate.choices = std::move(choices);
  return candidate;
}

Candidate* Search::keep(Candidate candidate) {
  return traces_.insert(candidate.trace).second ? &candidates_.emplace_back(std::move(candidate)) : nullptr;
}

Candidate* Search::adopt(const Schedule& schedule, const std::vector<size_t>& choices) {
  Candidate candidate = plan(choices);
  std::string trace = traceToJson(schedule.trace());
  // Another release's model may have ranked otherwise. Its plan still competes, but has no neighbours.
  if (trace != candidate.trace) candidate = {schedule, std::move(trace), choices};
  return keep(std::move(candidate));
}

double Search::expectedEffect(const Candidate& from, size_t decision, size_t rank) const {
  const auto& [subject, costs] = from.decisions[decision];
  const size_t present = from.rankAt(decision);
  const auto seen = effects_.find({subject, rank});
  if (seen == effects_.end() && rank != 0) {
    const auto tries = tries_.find(subject);
    return kTrustInModel * std::log(costs[rank]) + kRepetition * (tries == tries_.end() ? 0 : tries->second);
  }
  const auto left = effects_.find({subject, present});
  return kNoise + (rank == 0 ? 0 : seen->second) - (left == effects_.end() ? 0 : left->second);
}

std::optional<Search::Move> Search::bestMove() const {
  double bestRatio = 1;
  for (const Candidate& candidate : candidates_) bestRatio = std::min(bestRatio, candidate.ratio.value_or(1));
  std::optional<Move> best;
  double bestScore = 0;
  for (const Candidate& from : candidates_) {
    if (!from.ratio || (&from != &untuned() && *from.ratio > bestRatio * kDeadEnd)) continue;
    for (size_t decision = 0; decision < from.decisions.size(); ++decision) {
      for (size_t rank = 0; rank < from.decisions[decision].costs.size(); ++rank) {
        if (rank == from.rankAt(decision) || (rank != 0 && (decision + rank) % share_.count != share_.index))
          continue;
        const double score = std::log(*from.ratio) + expectedEffect(from, decision, rank);
        if (best && score >= bestScore) continue;
        std::vector<size_t> choices = from.choices;
        choices.resize(from.decisions.size());
        choices[decision] = rank;
        dropTrailingZeros(choices);
        if (planned_.contains(choices)) continue;
        best = {&from, decision, rank, std::move(choices)};
        bestScore = score;
      }
    }
  }
  return best;
}

Candidate* Search::next() {
  while (const std::optional<Move> move = bestMove()) {
    planned_.insert(move->choices);
    const std::string& subject = move->from->decisions[move->decision].subject;
    // Until it is measured, a change counts as a bad one, as does one that changes nothing or fails.
    if (move->rank != 0) effects_.try_emplace({subject, move->rank}, std::log(kDeadEnd));
    Candidate* kept = nullptr;
    try {
      kept = keep(plan(move->choices));
    } catch (const Error&) {
      continue;
    }
    if (kept == nullptr) continue;
    kept->parent = move->from;
    kept->changed = move->decision;
    ++tries_[subject];
    return kept;
  }
  return nullptr;
}

void Search::record(Candidate& candidate, double ratio) {
  candidate.ratio = ratio;
  const Candidate* parent = candidate.parent;
  if (parent == nullptr || candidate.rankAt(candidate.changed) == 0) return;
  const std::string& subject = parent->decisions[candidate.changed].subject;
  const auto left = effects_.find({subject, parent->rankAt(candidate.changed)});
  const double effect = std::log(ratio / *parent->ratio) + (left == effects_.end() ? 0 : left->second);
  effects_[{subject, candidate.rankAt(candidate.changed)}] = effect;
}

std::vector<Candidate*> Search::leaders(double limit) {
  std::vector<Candidate*> found;
  for (Candidate& candidate : candidates_) {
    if (candidate.ratio && *candidate.ratio < limit) found.push_back(&candidate);
  }
  std::ranges::stable_sort(found, {}, &Candidate::ratio);
  return found;
}

}  // namespace tirc
