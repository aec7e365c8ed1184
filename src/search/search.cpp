#include "search/search.h"

#include <algorithm>

#include "search/bundles.h"
#include "search/narrow.h"
#include "search/packer.h"
#include "search/splitter.h"

namespace metric_bisect {
namespace {

constexpr int kMostRestarts = 16;
constexpr int kRunsOfAConflict = 3;
constexpr int kRunsOfOtherEvidence = 2;
constexpr const char* kCouldNotTell = "probes that the proof needs could not tell";

Split divide(Ledger& ledger, const Hints& hints, const MetricList& order, bool limits_passes,
             Faults& faults) {
  const MetricSet metrics = to_set(order);
  if (ledger.prove(metrics).passed()) return {.groups = {{metrics}}};
  Split split;
  if (!limits_passes) split = split_by_conflicts(ledger, hints, metrics, faults);
  if (!split.groups) split.groups = pack(ledger, hints, order, faults);

  // That one run is impossible may be known with no conflict proved, or be all that is known.
  if (ledger.behaviour().non_monotonic) split.lower_bound = 1;
  if (split.groups && split.groups->size() > 1 && split.lower_bound == 1) {
    const MetricSet rest = subtract(metrics, faults.failing_alone());
    const Outcome outcome = ledger.measure(rest);
    if (outcome.passed()) split.groups = {rest};
    if (outcome.failed()) split.lower_bound = 2;
  }
  return split;
}

// One try at the whole problem. It fills the solution as it goes, so that a stop leaves what was proved.
class Attempt {
 public:
  Attempt(Oracle& oracle, Ledger& ledger, const Hints& hints, const Problem& problem, Solution& solution)
      : oracle_(oracle),
        ledger_(ledger),
        hints_(hints),
        problem_(problem),
        solution_(solution),
        metrics_(to_set(problem.order)) {}

  void run() {
    std::optional<std::vector<MetricSet>> groups;
    if (problem_.first_only) {
      find_one_fault();
    } else {
      groups = problem_.proposed_groups.empty() ? plan(problem_.order) : refine(problem_.proposed_groups);
      if (groups) follow_leads(*groups);
      if (!groups) solution_.unfinished = kCouldNotTell;
    }
    confirm();
    if (groups) describe(std::move(*groups));
  }

 private:
  Faults& faults() { return solution_.faults; }

  void find_one_fault() {
    const Outcome whole = ledger_.prove(metrics_);
    if (whole.passed()) return;
    if (!whole.failed()) {
      solution_.unfinished = kCouldNotTell;
      return;
    }
    MetricList representatives;
    if (hints_.has_units() && whole.suspects.empty()) {
      for (const auto& cluster : hints_.clusters(metrics_)) representatives.push_back(cluster.front());
    }
    const bool classes = ledger_.test(to_set(representatives)).shows(whole.signature);
    faults().add(narrow(ledger_, hints_, classes ? representatives : metrics_, metrics_, classes));
  }

  std::optional<std::vector<MetricSet>> plan(const MetricList& order) {
    Faults found;
    Split split;
    try {
      split = problem_.keep_together.empty() ? divide(ledger_, hints_, order, problem_.limits_passes, found)
                                             : divide_bundles(order, found);
    } catch (const SearchStopped&) {
      keep(found);
      throw;
    }
    keep(found);
    solution_.lower_bound = std::max(solution_.lower_bound, split.lower_bound);
    return split.groups;
  }

  void keep(const Faults& found) {
    faults().alone.insert(found.alone.begin(), found.alone.end());
    for (const auto& conflict : found.conflicts) faults().add(conflict);
  }

  Split divide_bundles(const MetricList& order, Faults& found) {
    Bundles bundles(ledger_, problem_.names, order, problem_.keep_together);
    Ledger bundle_ledger(bundles, bundles.names().size(), 1, false);
    const Hints bundle_hints(bundles.names(), {});
    Faults among_bundles;
    std::optional<Split> split;
    while (!split) {
      try {
        among_bundles = {};
        split = divide(bundle_ledger, bundle_hints, bundles.order(), problem_.limits_passes, among_bundles);
      } catch (const EvidenceChanged&) {
        // The bundles' own ledger changes its mind once at most.
        if (!bundle_ledger.behaviour().non_monotonic || std::exchange(bundles_restarted_, true)) throw;
      }
    }
    for (const Metric metric : bundles.metrics_in(among_bundles.failing_alone())) {
      const Outcome outcome = ledger_.prove({metric});
      if (outcome.failed()) found.alone.emplace(metric, outcome);
      if (!outcome.failed()) solution_.held_back = unite(solution_.held_back, {metric});
    }
    for (const auto& conflict : among_bundles.conflicts) {
      if (conflict.capacity == 0)
        found.add(narrow(ledger_, hints_, bundles.metrics_in(conflict.set), metrics_, false));
    }
    if (split->groups) {
      for (auto& group : *split->groups) group = bundles.metrics_in(group);
    }
    return *split;
  }

  std::optional<std::vector<MetricSet>> refine(const std::vector<MetricSet>& proposed) {
    ledger_.prefetch(proposed);
    std::vector<MetricSet> groups;
    for (const auto& group : proposed) {
      const auto parts = plan(group);
      if (!parts) return std::nullopt;
      groups.insert(groups.end(), parts->begin(), parts->end());
    }
    if (groups != proposed && !problem_.limits_passes) join_groups(ledger_, faults(), groups);
    return groups;
  }

  // A plan can part a conflict by luck, or by way of another. Each signature seen still gets its finding.
  void follow_leads(const std::vector<MetricSet>& groups) {
    const MetricSet pool = subtract(metrics_, faults().failing_alone());
    MetricSet pivots;
    MetricSet partners;
    for (const auto& conflict : faults().conflicts) {
      pivots = unite(pivots, {conflict.pivot});
      partners = unite(partners, subtract(conflict.set, {conflict.pivot}));
    }
    // Only the pivots were moved, so they never met the other metrics without their known partners.
    if (groups.size() == 2 && is_subset(groups.back(), pivots)) ledger_.test(subtract(pool, partners));

    for (const auto& [signature, failing] : ledger_.smallest_failures()) {
      if (faults().a_conflict_shows(signature)) continue;
      if (signature.rule == kTooManyPasses && !problem_.explain_pass_limit) continue;
      if (faults().alone_shows(signature)) {
        // One signature can mean two things.
        if (groups.size() < 2 || !faults().conflicts.empty() || !ledger_.measure(pool).shows(signature))
          continue;
        add_lead(pool, pool);
      } else {
        add_lead(failing, pool);
      }
    }
  }

  void add_lead(const MetricSet& failing, const MetricSet& pool) {
    const Fault fault = narrow(ledger_, hints_, failing, pool, false);
    if (fault.set.size() > 1) faults().add(fault);
  }

  void confirm() {
    if (faults().alone.empty() && faults().conflicts.empty()) return;
    for (const auto& [metric, outcome] : faults().alone) {
      // A message that calls the metric bad, or counts its passes, is no accident.
      if (!concerns_metrics(outcome.category)) ledger_.confirm({metric}, kRunsOfOtherEvidence);
    }
    for (const auto& conflict : faults().conflicts) {
      if (!conflict.minimal || conflict.capacity != 0) continue;
      ledger_.confirm(conflict.set, kRunsOfAConflict);
      for (const Metric member : conflict.set)
        ledger_.confirm(subtract(conflict.set, {member}), kRunsOfOtherEvidence);
    }
    oracle_.checkpoint();
    const auto is_proved = [](const Fault& fault) { return fault.minimal || fault.capacity != 0; };
    if (problem_.first_only &&
        !std::all_of(faults().conflicts.begin(), faults().conflicts.end(), is_proved)) {
      solution_.unfinished = "no minimal set could be proved";
    }
  }

  void describe(std::vector<MetricSet> sets) {
    if (!problem_.limits_passes) {
      std::stable_sort(sets.begin(), sets.end(),
                       [](const auto& a, const auto& b) { return a.size() > b.size(); });
    }
    std::vector<Group> groups;
    for (auto& set : sets) {
      const auto passes = ledger_.measure(set).passes;
      groups.push_back({std::move(set), passes});
    }
    solution_.lower_bound = std::min(solution_.lower_bound, groups.size());
    solution_.groups = std::move(groups);
  }

  Oracle& oracle_;
  Ledger& ledger_;
  const Hints& hints_;
  const Problem& problem_;
  Solution& solution_;
  MetricSet metrics_;
  bool bundles_restarted_ = false;
};

MetricSet smallest_failure(const Ledger& ledger) {
  MetricSet smallest;
  for (const auto& [signature, set] : ledger.smallest_failures()) {
    if (smallest.empty() || set.size() < smallest.size()) smallest = set;
  }
  return smallest;
}

}  // namespace

Solution search(Oracle& oracle, const Problem& problem) {
  Ledger ledger(oracle, problem.names.size(), problem.repeat, problem.noisy);
  for (const auto& [set, outcome] : problem.already_run) ledger.add(set, outcome);
  const Hints hints(problem.names, problem.device_level);

  Solution solution;
  for (int restarts = 0; restarts <= kMostRestarts; ++restarts) {
    solution = {};
    try {
      Attempt(oracle, ledger, hints, problem, solution).run();
      break;
    } catch (const SearchStopped& stop) {
      solution.unfinished = stop.what();
      break;
    } catch (const EvidenceChanged&) {
      solution = {.unfinished = "the outcomes kept contradicting each other"};
    }
  }
  solution.behaviour = ledger.behaviour();
  const bool found_nothing = solution.faults.alone.empty() && solution.faults.conflicts.empty();
  if (solution.unfinished.empty() && found_nothing && solution.behaviour.stray_failure) {
    solution.unfinished = "a failure came once and never again";
  }
  if (!solution.unfinished.empty()) solution.smallest_failure = smallest_failure(ledger);
  return solution;
}

}  // namespace metric_bisect
