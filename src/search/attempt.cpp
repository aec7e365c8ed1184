#include "search/attempt.h"

#include <algorithm>

#include "search/bundles.h"
#include "search/capacity.h"
#include "search/narrow.h"
#include "search/packer.h"
#include "search/slots.h"
#include "search/strategies/compaction.h"
#include "search/strategies/splitter.h"

namespace metric_bisect {
namespace {

using Groups = std::optional<std::vector<MetricSet>>;

// A fault that comes and goes may have spared a remainder once.
constexpr int kRunsOfARemainder = 2;

Groups pack_by_first_fit(Ledger& ledger, const Hints& hints, const MetricList& order, Faults& faults) {
  // With no clusters to go by, or a capacity that ends each group, skipping would save nothing.
  const bool is_exact = order.size() <= kLongestExactPacking || !hints.has_units() || faults.capacity() != 0;
  const PackingOptions options{.gallops = hints.uses(Heuristic::packing_gallop),
                               .clusters = is_exact ? nullptr : &hints.cluster_numbers()};
  Groups groups = pack(ledger, order, options, faults);
  if (groups && !is_exact) dissolve_small_groups(ledger, hints, *groups);
  return groups;
}

// Where conflicts are too many or too large to separate.
Groups pack_round_conflicts(Ledger& ledger, const Hints& hints, const MetricList& order, Faults& faults) {
  drop_contradicted_capacities(ledger, faults);
  const bool has_capacity = faults.capacity() != 0;
  const bool slots_are_few = !has_capacity && hints.uses(Heuristic::bounded_refusals) &&
                             is_crowded(ledger, subtract(MetricSet(order), faults.failing_alone()));
  Groups groups = slots_are_few ? pack_into_slots(ledger, order, faults)
                                : pack_by_first_fit(ledger, hints, order, faults);
  drop_contradicted_capacities(ledger, faults);
  if (groups && faults.capacity() == 0) find_limits(ledger, *groups, faults);
  if (slots_are_few) keep_one_conflict_of_each_block(faults);
  return groups;
}

Groups divide(Ledger& ledger, const Hints& hints, const MetricList& order, bool limits_passes,
              Faults& faults) {
  const MetricSet metrics(order);
  if (metrics.empty()) return std::vector<MetricSet>{};
  if (ledger.run_and_compare(metrics).succeeded()) return std::vector{metrics};
  if (limits_passes) return pack_by_first_fit(ledger, hints, order, faults);
  Groups groups = split_by_conflicts(ledger, hints, metrics, faults);
  return groups ? groups : pack_round_conflicts(ledger, hints, order, faults);
}

class SearchAttempt {
 public:
  SearchAttempt(Oracle& oracle, Ledger& ledger, const Hints& hints, const Problem& problem,
                Solution& solution)
      : oracle_(oracle),
        ledger_(ledger),
        hints_(hints),
        problem_(problem),
        solution_(solution),
        metrics_(problem.order) {}

  void run() {
    if (problem_.first_only) {
      find_one_fault();
      return confirm({});
    }
    // Packing round a metric that cannot tell would cost a probe for every other metric.
    const bool whole_cannot_tell =
        problem_.proposed_groups.empty() && ledger_.run_and_compare(metrics_).status == Status::cannot_tell;
    if (whole_cannot_tell && isolate_untold(ledger_, metrics_)) {
      solution_.stop = Stop{StopReason::proof_could_not_tell};
      return;
    }
    Groups groups =
        problem_.proposed_groups.empty() ? plan(problem_.order) : refine(problem_.proposed_groups);
    if (groups) {
      try_one_group(*groups);
      explain_other_signatures(*groups);
    } else {
      solution_.stop = Stop{StopReason::proof_could_not_tell};
    }
    confirm(groups.value_or(std::vector<MetricSet>{}));
    if (groups) describe(std::move(*groups));
  }

 private:
  Faults& faults() { return solution_.faults; }

  void find_one_fault() {
    const Outcome whole = ledger_.run_and_compare(metrics_);
    if (whole.succeeded()) return ledger_.confirm_success(metrics_, 1);
    if (!whole.failed()) {
      solution_.stop = Stop{StopReason::proof_could_not_tell};
      return;
    }
    MetricList representatives;
    if (hints_.has_units() && whole.suspects.empty()) {
      for (const auto& cluster : hints_.clusters(metrics_)) representatives.push_back(cluster.front());
    }
    const Ledger::InStep step(ledger_, Step::representatives);
    const bool is_among_classes = ledger_.run_or_infer(MetricSet(representatives)).shows(whole.signature);
    const bool partner_at_head = is_among_classes && hints_.uses(Heuristic::partner_at_head);
    faults().add(
        narrow(ledger_, is_among_classes ? representatives : metrics_.list(), {metrics_, partner_at_head}));
  }

  Groups plan(const MetricList& order) {
    Faults found;
    Groups groups;
    try {
      groups = problem_.keep_together.empty() ? divide(ledger_, hints_, order, problem_.limits_passes, found)
                                              : divide_bundles(order, found);
    } catch (const Stopped&) {
      faults().add(found);
      throw;
    }
    faults().add(found);
    return groups;
  }

  Groups divide_bundles(const MetricList& order, Faults& found) {
    Bundles bundles(ledger_, problem_.items, order, problem_.keep_together);
    Ledger bundle_ledger(bundles, bundles.items().size(), 1, Steadiness::steady);
    const Hints bundle_hints(bundles.items(), {}, problem_.heuristics);
    Faults among_bundles;
    Groups groups;
    try {
      groups = divide(bundle_ledger, bundle_hints, bundles.order(), problem_.limits_passes, among_bundles);
    } catch (const EvidenceChanged&) {
      // The bundles' own ledger changes its mind once at most, when it finds that failure is not monotonic.
      if (!bundle_ledger.behaviour().non_monotonic) throw;
      among_bundles = {};
      groups = divide(bundle_ledger, bundle_hints, bundles.order(), problem_.limits_passes, among_bundles);
    }

    for (const Metric bundle : among_bundles.failing_alone())
      held_back_by_.push_back(bundles.metrics_in({bundle}));
    for (const Metric metric : bundles.metrics_in(among_bundles.failing_alone())) {
      const Outcome outcome = ledger_.run_and_compare({metric});
      if (outcome.failed()) {
        found.alone.emplace(metric, outcome);
      } else {
        solution_.held_back.insert(metric);
      }
    }
    for (const auto& conflict : among_bundles.conflicts) {
      if (conflict.capacity == 0)
        found.add(narrow(ledger_, bundles.metrics_in(conflict.set).list(), {metrics_}));
    }
    for (std::size_t i = 0; groups && i < groups->size(); ++i)
      (*groups)[i] = bundles.metrics_in((*groups)[i]);
    return groups;
  }

  Groups refine(const std::vector<MetricSet>& proposed) {
    ledger_.prefetch(proposed);
    std::vector<MetricSet> groups;
    for (const auto& group : proposed) {
      const Groups parts = plan(group.list());
      if (!parts) return std::nullopt;
      groups.insert(groups.end(), parts->begin(), parts->end());
    }
    if (groups != proposed && !problem_.limits_passes) join_groups(ledger_, faults(), groups);
    return groups;
  }

  // That one group is impossible may be known with no conflict proved, or be all that is known.
  void try_one_group(std::vector<MetricSet>& groups) {
    const bool conflicts_prove_it = !faults().conflicts.empty() && !ledger_.behaviour().non_monotonic;
    if (groups.size() < 2 || conflicts_prove_it || groups == problem_.proposed_groups) return;
    for (const MetricSet& group : groups) all_placed_ = unite(all_placed_, group);
    const Outcome outcome = ledger_.run(all_placed_);
    if (outcome.succeeded()) groups = {all_placed_};
    solution_.one_group_fails = outcome.failed();
  }

  // A plan can part a conflict by luck, or by way of another. Each signature seen still gets its finding.
  void explain_other_signatures(const std::vector<MetricSet>& groups) {
    const MetricSet pool = subtract(metrics_, faults().failing_alone());
    MetricSet pivots;
    MetricSet partners;
    for (const auto& conflict : faults().conflicts) {
      pivots.insert(conflict.pivot);
      partners = unite(partners, subtract(conflict.set, {conflict.pivot}));
    }
    // Only the pivots were moved, so they never met the other metrics without their known partners.
    if (groups.size() == 2 && is_subset(groups.back(), pivots))
      ledger_.run_or_infer(subtract(pool, partners));

    for (const auto& [signature, failing] : ledger_.smallest_failures()) {
      const bool is_the_task = signature.rule == kTooManyPasses && !problem_.explain_pass_limit;
      if (faults().a_conflict_shows(signature) || is_the_task || !is_subset(failing, metrics_)) continue;
      if (!faults().alone_shows(signature)) {
        add_conflict_in(failing, pool);
        continue;
      }
      // One signature can mean two things.
      const bool split_is_unexplained = groups.size() > 1 && faults().conflicts.empty();
      if (split_is_unexplained && ledger_.run(pool).shows(signature)) add_conflict_in(pool, pool);
    }
  }

  void add_conflict_in(const MetricSet& failing, const MetricSet& pool) {
    const Fault fault = narrow(ledger_, failing.list(), {pool});
    if (fault.set.size() > 1) {
      faults().add(fault);
    } else {
      // The metric fails alone and is in a group that succeeds, so it is either noise or not monotonic.
      ledger_.confirm_failure(fault.set);
    }
  }

  // Every claim of the report is run until it meets the report's standard.
  void confirm(const std::vector<MetricSet>& groups) {
    const bool is_noisy = ledger_.behaviour().noisy;
    for (const auto& [metric, outcome] : faults().alone) {
      // A message that calls the metric bad, or counts its passes, is no accident.
      if (is_noisy || !concerns_metrics(outcome.category)) ledger_.confirm_failure({metric});
    }
    for (const auto& conflict : faults().conflicts) {
      ledger_.confirm_failure(conflict.set);
      if (!conflict.minimal || conflict.capacity != 0) continue;
      for (const Metric member : conflict.set)
        ledger_.confirm_success(subtract(conflict.set, {member}), kRunsOfARemainder);
    }
    for (const MetricSet& bundle : held_back_by_) ledger_.confirm_failure(bundle);
    if (solution_.one_group_fails && !problem_.limits_passes) ledger_.confirm_failure(all_placed_);
    for (const MetricSet& group : groups) ledger_.confirm_success(group, 1);
    drop_contradicted_capacities(ledger_, faults());
    if (faults().alone.empty() && faults().conflicts.empty()) return;
    oracle_.checkpoint();

    const auto is_proved = [](const Fault& fault) { return fault.minimal || fault.capacity != 0; };
    if (problem_.first_only && !std::all_of(faults().conflicts.begin(), faults().conflicts.end(), is_proved))
      solution_.stop = Stop{StopReason::no_minimal_set};
  }

  void describe(std::vector<MetricSet> sets) {
    if (!problem_.limits_passes)
      std::stable_sort(sets.begin(), sets.end(),
                       [](const auto& a, const auto& b) { return a.size() > b.size(); });
    MetricList accounted = unite(faults().failing_alone(), intersect(solution_.held_back, metrics_)).list();
    std::vector<Group> groups;
    for (auto& set : sets) {
      const Outcome outcome = ledger_.run(set);
      INVARIANT(outcome.succeeded());
      accounted.insert(accounted.end(), set.begin(), set.end());
      groups.push_back({std::move(set), outcome.replay_passes});
    }
    INVARIANT(MetricSet(accounted) == metrics_);
    solution_.groups = std::move(groups);
  }

  Oracle& oracle_;
  Ledger& ledger_;
  const Hints& hints_;
  const Problem& problem_;
  Solution& solution_;
  MetricSet metrics_;
  MetricSet all_placed_;
  std::vector<MetricSet> held_back_by_;  // the bundles that fail
};

}  // namespace

void attempt(Oracle& oracle, Ledger& ledger, const Hints& hints, const Problem& problem, Solution& solution) {
  SearchAttempt(oracle, ledger, hints, problem, solution).run();
}

}  // namespace metric_bisect
