// The search's entry point. docs/architecture.md has the method.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "search/faults.h"
#include "search/ledger.h"

namespace metric_bisect {

struct Problem {
  const Strings& names;  // sorted
  MetricList order;      // the metrics to search, as the user listed them
  MetricSet device_level;
  std::vector<MetricSet> keep_together;
  // Groups from a cheaper stage. Only those that fail here are searched.
  std::vector<MetricSet> proposed_groups;
  std::vector<std::pair<MetricSet, Outcome>> already_run;
  bool first_only = false;
  bool limits_passes = false;
  bool explain_pass_limit = true;  // narrow a set that needs too many passes, as any other failure
  bool noisy = true;               // a set may not give the same outcome each time
  int repeat = 1;
};

struct Group {
  MetricSet metrics;
  std::optional<int> passes;
};

struct Solution {
  Faults faults;
  std::optional<std::vector<Group>> groups;
  MetricSet held_back;  // left out only because they must stay with metrics that fail
  std::size_t lower_bound = 1;
  Behaviour behaviour;
  std::string unfinished;      // why the answer is partial; empty if it is whole
  MetricSet smallest_failure;  // of a partial answer
};

Solution search(Oracle& oracle, const Problem& problem);

}  // namespace metric_bisect
