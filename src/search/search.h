// The search's entry point. docs/architecture.md has the method.
#pragma once

#include <optional>
#include <vector>

#include "model/item.h"
#include "search/faults.h"
#include "search/heuristics.h"
#include "search/ledger.h"

namespace metric_bisect {

struct Problem {
  const Items& items;  // in the order of their spellings
  MetricList order;    // those to search, as the user listed them
  MetricSet device_level;
  std::vector<MetricSet> keep_together;
  // Groups from a cheaper stage. Only those that fail here are searched.
  std::vector<MetricSet> proposed_groups;
  std::vector<std::pair<MetricSet, Outcome>> already_run;

  bool first_only = false;
  bool limits_passes = false;
  bool explain_pass_limit = true;  // narrow a set that needs too many passes, as any other failure
  Steadiness steadiness = Steadiness::may_vary;
  int repeat = 1;
  Heuristics heuristics;
};

struct Group {
  MetricSet metrics;
  std::optional<int> replay_passes;
};

struct Solution {
  Faults faults;
  MetricSet untold;  // each makes every set "cannot tell"
  std::optional<std::vector<Group>> groups;
  MetricSet held_back;           // left out only because they must stay with metrics that fail
  bool one_group_fails = false;  // the metrics that are in the groups were run together, and failed
  Behaviour behaviour;
  std::optional<Stop> stop;
  MetricSet smallest_failure;  // of a partial answer
};

Solution search(Oracle& oracle, const Problem& problem);

// The number of groups that the solution's failures force, if a subset of a succeeding set succeeds.
std::size_t lower_bound_of(const Solution& solution);

}  // namespace metric_bisect
