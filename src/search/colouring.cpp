#include "search/colouring.h"

#include <algorithm>
#include <map>
#include <utility>

namespace metric_bisect {
namespace {

// About a tenth of a second.
constexpr long kMostSteps = 2'000'000;

class Colouring {
 public:
  Colouring(const std::vector<Fault>& conflicts, const std::vector<std::size_t>& preferred)
      : preferred_(preferred) {
    for (const auto& conflict : conflicts) {
      MetricList members = subtract(conflict.set, {conflict.pivot}).list();
      members.push_back(conflict.pivot);
      for (const Metric member : members) {
        if (!conflicts_of_.contains(member)) order_.push_back(member);
        conflicts_of_[member].push_back(&conflict.set);
      }
    }
  }

  bool exhausted() const { return steps_ > kMostSteps; }

  std::optional<std::vector<MetricSet>> with(std::size_t count) {
    groups_.assign(count, {});
    return place(0) ? std::optional(groups_) : std::nullopt;
  }

 private:
  bool place(std::size_t index) {
    if (index == order_.size()) return true;
    const Metric metric = order_[index];
    const auto& conflicts = conflicts_of_.at(metric);
    bool tried_an_empty_group = false;  // empty groups are all alike
    for (std::size_t offset = 0; offset < groups_.size() && ++steps_ <= kMostSteps; ++offset) {
      MetricSet& group = groups_[(preferred_[metric] + offset) % groups_.size()];
      if (group.empty() && std::exchange(tried_an_empty_group, true)) continue;
      group.insert(metric);
      const auto is_whole = [&](const MetricSet* conflict) { return is_subset(*conflict, group); };
      if (std::none_of(conflicts.begin(), conflicts.end(), is_whole) && place(index + 1)) return true;
      group.erase(metric);
    }
    return false;
  }

  const std::vector<std::size_t>& preferred_;
  MetricList order_;
  std::map<Metric, std::vector<const MetricSet*>> conflicts_of_;
  std::vector<MetricSet> groups_;
  long steps_ = 0;
};

}  // namespace

std::optional<std::vector<MetricSet>> separate(const std::vector<Fault>& conflicts,
                                               const std::vector<std::size_t>& preferred) {
  Colouring colouring(conflicts, preferred);
  // The loop ends because a group for each member always works.
  for (std::size_t count = 1; !colouring.exhausted(); ++count) {
    if (auto groups = colouring.with(count)) return groups;
  }
  return std::nullopt;
}

}  // namespace metric_bisect
