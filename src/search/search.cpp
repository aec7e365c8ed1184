#include "search/search.h"

#include <algorithm>

#include "search/attempt.h"
#include "search/colouring.h"
#include "search/narrow.h"
#include "search/noise.h"

namespace metric_bisect {
namespace {

// Each restart follows a set whose answer changed. At 5% noise, 60 names need about three.
constexpr int kMostRestarts = 64;

MetricSet smallest_failure(const Ledger& ledger) {
  MetricSet smallest;
  for (const auto& [signature, set] : ledger.smallest_failures()) {
    if (smallest.empty() || set.size() < smallest.size()) smallest = set;
  }
  return smallest;
}

Problem without(Problem problem, const MetricSet& untold, MetricSet& held_back) {
  MetricSet left_out = untold;
  // Sets that must stay together may overlap, so each round may reach further.
  for (std::size_t round = 0; round < problem.keep_together.size(); ++round) {
    for (const MetricSet& together : problem.keep_together) {
      if (!intersect(together, left_out).empty()) left_out = unite(left_out, together);
    }
  }
  held_back = subtract(left_out, untold);
  std::erase_if(problem.order, [&](Metric metric) { return left_out.contains(metric); });
  for (MetricSet& group : problem.proposed_groups) group = subtract(group, left_out);
  std::erase(problem.proposed_groups, MetricSet{});
  return problem;
}

std::optional<Stop> doubt_about(const Solution& solution) {
  const RunCount good = solution.behaviour.background;
  const bool found_nothing = solution.faults.alone.empty() && solution.faults.conflicts.empty();
  if (found_nothing && solution.behaviour.noisy) return Stop{StopReason::stray_failure};
  if (static_cast<double>(good.failures) > kMostBackgroundRate * static_cast<double>(good.runs))
    return Stop{StopReason::contradictions};
  return std::nullopt;
}

}  // namespace

// The loop ends because each turn uses up a restart or leaves a metric out.
Solution search(Oracle& oracle, const Problem& problem) {
  Ledger ledger(oracle, problem.items.size(), problem.repeat, problem.steadiness);
  for (const auto& [set, outcome] : problem.already_run) ledger.add(set, outcome);
  const Hints hints(problem.items, problem.device_level, problem.heuristics);

  Solution solution;
  MetricSet untold;
  for (int restarts = 0; restarts <= kMostRestarts;) {
    solution = {.untold = untold};
    try {
      const Problem rest = without(problem, untold, solution.held_back);
      attempt(oracle, ledger, hints, rest, solution);
      const bool is_stuck = solution.stop && solution.stop->reason == StopReason::proof_could_not_tell;
      const std::optional<Metric> metric =
          is_stuck ? isolate_untold(ledger, MetricSet(rest.order)) : std::nullopt;
      if (!metric) break;
      untold.insert(*metric);
    } catch (const Stopped& stopped) {
      solution.stop = stopped.stop;
      break;
    } catch (const EvidenceChanged&) {
      solution = {.stop = Stop{StopReason::contradictions}};
      ++restarts;
    }
  }

  // What looks like a fault that comes and goes is one only if some set is seen to do better.
  const Behaviour behaviour = ledger.behaviour();
  if (behaviour.flaky && behaviour.background.runs == 0)
    solution = {.stop = solution.stop.value_or(Stop{StopReason::contradictions})};
  solution.behaviour = behaviour;
  if (!solution.stop) solution.stop = doubt_about(solution);
  if (solution.stop) solution.smallest_failure = smallest_failure(ledger);
  return solution;
}

std::size_t lower_bound_of(const Solution& solution) {
  const std::vector<Group> groups = solution.groups.value_or(std::vector<Group>{});
  if (groups.size() < 2) return groups.size();
  MetricList all;
  for (const Group& group : groups) all.insert(all.end(), group.metrics.begin(), group.metrics.end());
  const MetricSet placed(all);
  INVARIANT(placed.size() == all.size());

  std::vector<Fault> conflicts = solution.faults.conflicts;
  std::erase_if(conflicts, [&](const Fault& conflict) { return !is_subset(conflict.set, placed); });
  const auto is_inside_a_group = [&](const Fault& conflict) {
    return std::any_of(groups.begin(), groups.end(),
                       [&](const Group& group) { return is_subset(conflict.set, group.metrics); });
  };
  std::size_t bound = solution.one_group_fails ? 2 : 1;
  if (!solution.behaviour.non_monotonic && !conflicts.empty() &&
      std::none_of(conflicts.begin(), conflicts.end(), is_inside_a_group)) {
    const auto separated = separate(conflicts, std::vector<std::size_t>(placed.back() + 1));
    bound = separated ? separated->size() : 2;
  }
  // The groups themselves separate every one of those conflicts.
  INVARIANT(bound <= groups.size());
  return bound;
}

}  // namespace metric_bisect
