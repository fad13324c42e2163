#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tirc::autos {

/// The cheapest plans that a search has met, best first. Near twins cost nearly the same and would fill the
/// list, so only a few of each family are kept.
template <class Plan>
class Ranking {
 public:
  struct Entry {
    double cost;
    std::vector<int64_t> family;
    Plan plan;
  };

  Ranking(size_t most, size_t mostOfFamily) : most_(most), mostOfFamily_(mostOfFamily) {}

  bool couldKeep(double cost) const { return entries_.size() < most_ || cost < entries_.back().cost; }

  /// Of two plans with one cost, the earlier stays ahead.
  void add(double cost, std::vector<int64_t> family, Plan plan) {
    auto place =
        std::find_if(entries_.begin(), entries_.end(), [&](auto& entry) { return entry.cost > cost; });
    entries_.insert(place, {cost, family, std::move(plan)});
    size_t relatives = 0;
    std::erase_if(entries_,
                  [&](const Entry& entry) { return entry.family == family && ++relatives > mostOfFamily_; });
    if (entries_.size() > most_) entries_.pop_back();
  }

  const std::vector<Entry>& entries() const { return entries_; }

  std::vector<double> costs() const {
    std::vector<double> costs;
    costs.reserve(entries_.size());
    for (const Entry& entry : entries_) costs.push_back(entry.cost);
    return costs;
  }

 private:
  size_t most_;
  size_t mostOfFamily_;
  std::vector<Entry> entries_;
};

}  // namespace tirc::autos
