// Invariant: there are never more groups than the proved conflicts force. So once every group passes, no plan
// has fewer.
//
// It first solves the problem for one representative of each cluster, which takes small probes. The other
// metrics then join their representatives, and the whole groups are swept until they pass.
#include "search/splitter.h"

#include <algorithm>
#include <utility>

#include "search/capacity.h"
#include "search/narrow.h"
#include "search/sweep.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kLargestConflict = 6;
constexpr std::size_t kMostConflicts = 200;
constexpr std::size_t kMostIdleSteps = 100;
// Conflicts of three or more among metrics that had already moved: a sign of a limit within one family.
constexpr std::size_t kMostRelapses = 3;
// After this many of its members fail alone, a cluster is left to the sweep of whole groups.
constexpr std::size_t kTriesForARepresentative = 2;

class Splitter {
 public:
  Splitter(Ledger& ledger, const Hints& hints, const MetricSet& metrics, Faults& faults)
      : ledger_(ledger),
        hints_(hints),
        metrics_(metrics),
        faults_(faults),
        clusters_(hints.clusters(metrics)),
        arrangement_(metrics.back() + 1),
        sweep_(ledger, hints, arrangement_, faults) {}

  Split run() {
    if (!clusters_.empty() && settle(true)) {
      for (const auto& cluster : clusters_) {
        const auto leader = representative_of(cluster);
        for (const Metric metric : cluster) arrangement_.follow(metric, leader.value_or(metric));
      }
    }
    Split split;
    if (settle(false)) {
      split.groups = arrangement_.groups(in_play());
      std::erase(*split.groups, MetricSet{});
    } else if (faults_.capacity() != 0 && faults_.conflicts.size() == 1) {
      split.groups = even_groups();
    }
    split.lower_bound = std::max<std::size_t>(arrangement_.guards().size(), live_conflicts().empty() ? 1 : 2);
    return split;
  }

 private:
  MetricSet in_play() const { return subtract(metrics_, faults_.failing_alone()); }

  std::optional<Metric> representative_of(const MetricList& cluster) const {
    for (std::size_t i = 0; i < std::min(kTriesForARepresentative, cluster.size()); ++i) {
      if (!faults_.alone.contains(cluster[i])) return cluster[i];
    }
    return std::nullopt;
  }

  MetricList representatives() const {
    MetricList list;
    for (const auto& cluster : clusters_) {
      if (const auto leader = representative_of(cluster)) list.push_back(*leader);
    }
    return list;
  }

  // Where a cluster's first choice fails alone its second often does, and alone that costs one probe.
  void try_stand_ins() {
    for (const auto& cluster : clusters_) {
      const auto leader = representative_of(cluster);
      if (!leader || leader == cluster.front() || ledger_.passed_with({})[*leader]) continue;
      if (const Outcome outcome = ledger_.prove({*leader}); outcome.failed())
        faults_.add({.set = {*leader}, .outcome = outcome});
    }
  }

  // A fault that is not monotonic can leave a member of a conflict failing alone.
  std::vector<Fault> live_conflicts() const {
    std::vector<Fault> live = faults_.conflicts;
    const MetricSet excluded = faults_.failing_alone();
    std::erase_if(live, [&](const Fault& fault) { return !intersect(fault.set, excluded).empty(); });
    return live;
  }

  // Takes in new faults. False if they call for packing.
  bool rearrange() {
    const auto conflicts = live_conflicts();
    if (conflicts.size() == anchored_ && faults_.conflicts.size() == seen_) return true;
    for (std::size_t i = seen_; i < faults_.conflicts.size(); ++i) {
      const Fault& fault = faults_.conflicts[i];
      if (fault.capacity != 0 || fault.set.size() > kLargestConflict || i >= kMostConflicts) return false;
      if (fault.set.size() > 2 && current_ != 0 && ++relapses_ >= kMostRelapses) return false;
    }
    seen_ = faults_.conflicts.size();
    anchored_ = conflicts.size();
    return arrangement_.anchor(conflicts);
  }

  // Every guard refused the metric. Proving why makes it an anchor, and may force another group.
  void anchor_homeless(Metric metric, const MetricSet& pool) {
    for (const MetricSet& guard : arrangement_.refusals_of(metric)) {
      MetricList failing = guard;
      failing.push_back(metric);
      faults_.add(narrow(ledger_, hints_, std::move(failing), pool, false));
    }
  }

  // Stays with one group until it passes, then takes the smallest, so that the dearest is run last and once.
  bool choose_group(const std::vector<MetricSet>& groups) {
    const auto is_open = [&](std::size_t group) {
      return !groups[group].empty() && !ledger_.has_passed(groups[group]);
    };
    if (sweeping_ && current_ < groups.size() && is_open(current_)) return true;
    sweeping_ = false;
    for (std::size_t group = 0; group < groups.size(); ++group) {
      if (!is_open(group) || (sweeping_ && groups[group].size() >= groups[current_].size())) continue;
      current_ = group;
      sweeping_ = true;
    }
    return sweeping_;
  }

  // Outcomes that fit no model could otherwise send it round the same known sets for ever.
  bool is_learning() {
    idle_steps_ = std::exchange(sets_run_, ledger_.sets_run()) == ledger_.sets_run() ? idle_steps_ + 1 : 0;
    return idle_steps_ <= kMostIdleSteps + ledger_.sets_run();
  }

  // True once every group passes.
  bool settle(bool only_representatives) {
    while (!gave_up_ && rearrange() && is_learning()) {
      if (only_representatives) try_stand_ins();
      const MetricSet pool = in_play();
      if (const auto metric = arrangement_.homeless(pool)) {
        const std::size_t known = faults_.alone.size() + faults_.conflicts.size();
        anchor_homeless(*metric, pool);
        gave_up_ = known == faults_.alone.size() + faults_.conflicts.size();
        continue;
      }
      const MetricList order = only_representatives ? representatives() : pool;
      const auto groups = arrangement_.groups(to_set(order));
      if (!choose_group(groups)) return true;

      MetricList members = subtract(groups[current_], to_set(order));
      for (const Metric metric : order) {
        if (has(groups[current_], metric)) members.push_back(metric);
      }
      if (sweep_.step({current_, std::move(members), pool, only_representatives})) continue;
      if (only_representatives) return false;
      gave_up_ = true;
    }
    gave_up_ = true;
    return false;
  }

  std::optional<std::vector<MetricSet>> even_groups() {
    while (faults_.conflicts.size() == 1) {
      const MetricSet pool = in_play();
      auto groups = split_evenly(pool, faults_.capacity());
      ledger_.prefetch(groups);
      const auto failing = std::find_if(groups.begin(), groups.end(),
                                        [&](const auto& group) { return !ledger_.prove(group).passed(); });
      if (failing == groups.end()) return groups;
      if (!ledger_.prove(*failing).failed()) break;
      faults_.add(narrow(ledger_, hints_, *failing, pool, false));
    }
    return std::nullopt;
  }

  Ledger& ledger_;
  const Hints& hints_;
  const MetricSet& metrics_;
  Faults& faults_;
  std::vector<MetricList> clusters_;
  Arrangement arrangement_;
  Sweep sweep_;
  std::size_t seen_ = 0;
  std::size_t anchored_ = 0;
  std::size_t relapses_ = 0;
  std::size_t sets_run_ = 0;
  std::size_t idle_steps_ = 0;
  std::size_t current_ = 0;
  bool sweeping_ = false;
  bool gave_up_ = false;
};

}  // namespace

Split split_by_conflicts(Ledger& ledger, const Hints& hints, const MetricSet& metrics, Faults& faults) {
  return Splitter(ledger, hints, metrics, faults).run();
}

}  // namespace metric_bisect
