// Invariant: there are never more groups than the proved conflicts force. So once every group succeeds, no
// plan has fewer.
//
// It first solves the problem for one representative of each cluster, which takes small probes. The other
// metrics then join their representatives, and the whole groups are swept until they succeed.
#include "search/strategies/splitter.h"

#include <algorithm>
#include <utility>

#include "search/capacity.h"
#include "search/narrow.h"
#include "search/slots.h"
#include "search/strategies/sweep.h"

namespace metric_bisect {
namespace {

// Separating a conflict of N metrics moves one metric. Where conflicts are larger or more than this, packing
// gets to an answer in fewer probes than finding the next one would.
constexpr std::size_t kLargestConflict = 6;
constexpr std::size_t kMostConflicts = 200;
// Conflicts of three or more among metrics that had already moved: a sign of a limit within one family.
constexpr std::size_t kMostConflictsAfterMoving = 3;
// Five families that exclude each other take ten pairs. More may mean that slots are few.
constexpr std::size_t kPairsBeforeCheckingSlots = 11;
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

  std::optional<std::vector<MetricSet>> run() {
    Settled settled = clusters_.empty() ? Settled::stuck : settle(Scope::representatives);
    if (settled == Settled::every_group_succeeds) {
      for (const auto& cluster : clusters_) {
        const auto leader = representative_of(cluster);
        for (const Metric metric : cluster) arrangement_.follow(metric, leader.value_or(metric));
      }
    }
    conflicts_among_representatives_ = faults_.conflicts.size();
    if (settled != Settled::needs_packing) settled = settle(Scope::all);
    if (settled == Settled::every_group_succeeds) {
      std::vector<MetricSet> groups = arrangement_.groups(in_play());
      std::erase(groups, MetricSet{});
      return groups;
    }
    return faults_.capacity() != 0 ? even_groups() : std::nullopt;
  }

 private:
  enum class Scope { representatives, all };
  enum class Settled { every_group_succeeds, stuck, needs_packing };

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
  void try_second_representatives() {
    if (!hints_.uses(Heuristic::second_representative)) return;
    for (const auto& cluster : clusters_) {
      const auto leader = representative_of(cluster);
      if (!leader || leader == cluster.front() || ledger_.succeeded_with({})[*leader]) continue;
      if (const Outcome outcome = ledger_.run_and_compare({*leader}); outcome.failed())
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

  // Families conflict in pairs or threes, and a family's later conflicts share members with its first.
  bool may_mean_few_slots(std::size_t place) const {
    if (!conflicts_among_representatives_ || place < *conflicts_among_representatives_) return false;
    const MetricSet& set = faults_.conflicts[place].set;
    const std::size_t number = place + 1 - *conflicts_among_representatives_;
    if (set.size() == 2) return number == kPairsBeforeCheckingSlots;
    return set.size() > 3 || number > 2 || intersect(set, faults_.conflicts[0].set).empty();
  }

  // Takes in new faults. False if they call for packing.
  bool rearrange() {
    const auto conflicts = live_conflicts();
    if (conflicts.size() == anchored_ && faults_.conflicts.size() == seen_) return true;
    for (std::size_t i = seen_; i < faults_.conflicts.size(); ++i) {
      const Fault& fault = faults_.conflicts[i];
      if (fault.capacity != 0 || fault.set.size() > kLargestConflict || i >= kMostConflicts) return false;
      if (fault.set.size() > 2 && current_ != 0) ++conflicts_after_moving_;
      if (conflicts_after_moving_ >= kMostConflictsAfterMoving) return false;
      if (may_mean_few_slots(i) && is_crowded(ledger_, in_play())) return false;
    }
    seen_ = faults_.conflicts.size();
    anchored_ = conflicts.size();
    return arrangement_.anchor(conflicts);
  }

  // Every group's anchors refused the metric. Proving why makes it an anchor, and may force another group.
  void anchor_refused(Metric metric, const MetricSet& pool) {
    for (const MetricSet& anchors : arrangement_.refusals_of(metric)) {
      MetricList failing = anchors.list();
      failing.push_back(metric);
      faults_.add(narrow(ledger_, std::move(failing), {pool}));
    }
  }

  // Stays with one group until it succeeds, then takes the smallest, so that the dearest is run last and
  // once.
  bool choose_group(const std::vector<MetricSet>& groups) {
    const auto is_open = [&](std::size_t group) {
      return !groups[group].empty() && !ledger_.has_succeeded(groups[group]);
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

  // All that has been learnt. Each part only grows, and is bounded: there are finitely many sets, and a
  // metric is refused once at most by the same anchors.
  std::size_t knowledge() const {
    return ledger_.sets_answered() + faults_.alone.size() + faults_.conflicts.size() +
           arrangement_.refusal_count();
  }

  // The loop ends because a turn that adds nothing to knowledge() is the last.
  Settled settle(Scope scope) {
    const bool only_representatives = scope == Scope::representatives;
    const Ledger::InStep step(ledger_, only_representatives ? Step::representatives : Step::sweep);
    while (rearrange()) {
      const std::size_t known = knowledge();
      if (only_representatives) try_second_representatives();
      const MetricSet pool = in_play();
      if (const auto metric = arrangement_.refused_everywhere(pool)) {
        anchor_refused(*metric, pool);
      } else {
        const MetricList order = only_representatives ? representatives() : pool.list();
        const auto groups = arrangement_.groups(MetricSet(order));
        if (!choose_group(groups)) return Settled::every_group_succeeds;
        if (!sweep_.step({current_, members_in_order(groups[current_], order), pool, only_representatives}))
          return Settled::stuck;
      }
      if (knowledge() == known) return Settled::stuck;
    }
    return Settled::needs_packing;
  }

  // The anchors that are not in the order come first.
  static MetricList members_in_order(const MetricSet& group, const MetricList& order) {
    MetricList members = subtract(group, MetricSet(order)).list();
    std::copy_if(order.begin(), order.end(), std::back_inserter(members),
                 [&](Metric metric) { return group.contains(metric); });
    return members;
  }

  // The loop ends because each turn excludes a metric, or finds a second conflict or none.
  std::optional<std::vector<MetricSet>> even_groups() {
    const Ledger::InStep step(ledger_, Step::capacity);
    for (std::size_t excluded = SIZE_MAX;
         faults_.conflicts.size() == 1 && faults_.alone.size() != excluded;) {
      excluded = faults_.alone.size();
      const MetricSet pool = in_play();
      auto groups = split_evenly(pool, faults_.capacity());
      ledger_.prefetch(groups);
      const auto failing = std::find_if(groups.begin(), groups.end(), [&](const auto& group) {
        return !ledger_.run_and_compare(group).succeeded();
      });
      if (failing == groups.end()) return groups;
      if (!ledger_.run_and_compare(*failing).failed()) break;
      faults_.add(narrow(ledger_, failing->list(), {pool}));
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
  std::size_t conflicts_after_moving_ = 0;
  std::optional<std::size_t> conflicts_among_representatives_;
  std::size_t current_ = 0;
  bool sweeping_ = false;
};

}  // namespace

std::optional<std::vector<MetricSet>> split_by_conflicts(Ledger& ledger, const Hints& hints,
                                                         const MetricSet& metrics, Faults& faults) {
  return Splitter(ledger, hints, metrics, faults).run();
}

}  // namespace metric_bisect
