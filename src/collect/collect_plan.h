// The groups that a collection runs.
#pragma once

#include "collect/planned_collection.h"
#include "profilers/profiler.h"

namespace metric_bisect {

struct CollectPlan {
  std::vector<Strings> groups;  // each sorted
  Strings partial_sections;     // the last group, if there are any: the device lacks some of their metrics
  Messages problems;
  std::optional<int> passes;  // where there is one group, and they are known
  bool has_unasked_time = false;
};

// `device` is the job's target as the open profiler has completed it.
CollectPlan plan_collection(const Job& job, const Target& device, const std::optional<Report>& report,
                            const CollectOptions& options, Profiler& profiler, const RuleBase& rules);

}  // namespace metric_bisect
