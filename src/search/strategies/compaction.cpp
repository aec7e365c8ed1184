#include "search/strategies/compaction.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

namespace metric_bisect {
namespace {

// Groups are tried smallest first, and a larger one is ever less likely to find room.
constexpr std::size_t kFailuresInARow = 30;
// This many refusals count against a host as much as one metric of the same cluster in it.
constexpr std::size_t kRefusalsPerRival = 16;

class Compaction {
 public:
  Compaction(Ledger& ledger, const Hints& hints, std::vector<MetricSet>& groups)
      : ledger_(ledger), hints_(hints), groups_(groups) {}

  // Changes nothing unless every metric finds a host.
  bool dissolve(std::size_t group) {
    std::vector<MetricSet> trial = groups_;
    trial[group] = {};
    const MetricSet& metrics = groups_[group];
    if (!std::all_of(metrics.begin(), metrics.end(), [&](Metric metric) { return place(metric, trial); }))
      return false;
    groups_ = std::move(trial);
    return true;
  }

 private:
  // Metrics of one cluster compete for the same counters, so the hosts with fewest of them come first.
  bool place(Metric metric, std::vector<MetricSet>& hosts) {
    const auto cluster = hints_.cluster_of(metric);
    std::vector<std::array<std::size_t, 3>> by_crowding;
    for (std::size_t host = 0; host < hosts.size(); ++host) {
      const auto rivals = std::count_if(hosts[host].begin(), hosts[host].end(),
                                        [&](Metric other) { return hints_.cluster_of(other) == cluster; });
      if (!hosts[host].empty())
        by_crowding.push_back(
            {static_cast<std::size_t>(rivals) * kRefusalsPerRival + refusals_[{host, cluster}],
             hosts[host].size(), host});
    }
    std::sort(by_crowding.begin(), by_crowding.end());
    for (const auto& [crowding, size, host] : by_crowding) {
      MetricSet larger = unite(hosts[host], {metric});
      if (ledger_.run(larger).succeeded()) {
        hosts[host] = std::move(larger);
        return true;
      }
      ++refusals_[{host, cluster}];
    }
    return false;
  }

  Ledger& ledger_;
  const Hints& hints_;
  std::vector<MetricSet>& groups_;
  std::map<std::pair<std::size_t, std::uint32_t>, std::size_t> refusals_;  // by host and cluster
};

}  // namespace

void dissolve_small_groups(Ledger& ledger, const Hints& hints, std::vector<MetricSet>& groups) {
  const Ledger::InStep step(ledger, Step::compaction);
  Compaction compaction(ledger, hints, groups);
  std::vector<std::size_t> untried(groups.size());
  std::iota(untried.begin(), untried.end(), 0);
  for (std::size_t failures = 0; !untried.empty() && failures < kFailuresInARow;) {
    const auto smallest = std::min_element(untried.begin(), untried.end(), [&](std::size_t a, std::size_t b) {
      return groups[a].size() < groups[b].size();
    });
    failures = compaction.dissolve(*smallest) ? 0 : failures + 1;
    untried.erase(smallest);
  }
  std::erase(groups, MetricSet{});
}

}  // namespace metric_bisect
