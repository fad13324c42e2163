#pragma once

// Which plan to try next. A plan is the auto-scheduler's, with some of its decisions overruled.

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "tirc/schedule/auto/auto_schedule.h"

namespace tirc {

/// Schedules with these ranks for its decisions, as `autoSchedule` does.
using Plans = std::function<std::vector<Decision>(Schedule&, const std::vector<size_t>& choices)>;

/// One of several searches of a kernel, which share out the alternatives among them.
struct Share {
  size_t index = 0;
  size_t count = 1;
};

struct Candidate {
  Schedule schedule;
  std::string trace;
  /// Without zeros at the end, so the untuned plan has none.
  std::vector<size_t> choices;
  std::vector<Decision> decisions;
  /// The candidate from which this one differs in one decision; null for a starting point.
  const Candidate* parent = nullptr;
  size_t changed = 0;
  /// Its cost over the untuned plan's, once it has been measured and found right.
  std::optional<double> ratio;

  size_t rankAt(size_t decision) const { return decision < choices.size() ? choices[decision] : 0; }
  /// A line for each decision that was overruled.
  std::vector<std::string> changes() const;
};

/// Best first: it changes one decision of a measured plan, where the plan's cost and the change's expected
/// effect promise most. The model gives that effect until the change has been measured somewhere.
class Search {
 public:
  Search(Schedule unscheduled, Plans plans, Share share);

  const Candidate& untuned() const { return candidates_.front(); }
  /// A plan from elsewhere, to be measured and searched from. Null if it is already known.
  Candidate* adopt(const Schedule& schedule, const std::vector<size_t>& choices);
  /// Null when no plan is left that is near a good one.
  Candidate* next();
  void record(Candidate& candidate, double ratio);
  /// The measured candidates whose ratio is below `limit`, best first.
  std::vector<Candidate*> leaders(double limit);

 private:
  struct Move {
    const Candidate* from = nullptr;
    size_t decision = 0;
    size_t rank = 0;
    std::vector<size_t> choices;
  };

  std::optional<Move> bestMove() const;
  double expectedEffect(const Candidate& from, size_t decision, size_t rank) const;
  Candidate plan(std::vector<size_t> choices) const;
  Candidate* keep(Candidate candidate);

  Schedule unscheduled_;
  Plans plans_;
  Share share_;
  std::deque<Candidate> candidates_;
  std::set<std::vector<size_t>> planned_;
  std::set<std::string> traces_;
  /// The logarithm of what each alternative was seen to cost, over its decision's favourite.
  std::map<std::pair<std::string, size_t>, double> effects_;
  std::map<std::string, int> tries_;
};

}  // namespace tirc
