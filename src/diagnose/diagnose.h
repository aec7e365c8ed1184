#pragma once

#include <string>

#include "collect/joining.h"
#include "probing/executor.h"

namespace metric_bisect {

struct Diagnosis {
  Report report;
  // If it can be resumed and had no --journal: the text of a journal that would resume it.
  std::string unsaved_journal;
  // What the best attempt that worked has got, with its table if the job collects. Null if none worked.
  std::shared_ptr<Collection> collection;
  Losses losses;
  std::optional<TracedRun> timeline;
};

using ProfilerOpener = std::function<std::unique_ptr<Profiler>(Target&, const Tools&)>;

// For diagnose, group and check. Throws a UserError for bad input; any fault is an answer in the report.
Diagnosis diagnose(const Job& job, const RuleBase& rules, const ProfilerOpener& open = open_profiler);
// The same, with every process started by this runner.
Diagnosis diagnose(const Job& job, const RuleBase& rules, Runner& runner);

// The job's metrics as the profiler names them.
Strings names_asked_for(const Job& job, Profiler& profiler, const RuleBase& rules);

}  // namespace metric_bisect
