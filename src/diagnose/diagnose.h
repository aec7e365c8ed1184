#pragma once

#include <string>

#include "probing/job.h"

namespace metric_bisect {

struct Diagnosis {
  Report report;
  // If it can be resumed and had no --journal: the text of a journal that would resume it.
  std::string unsaved_journal;
  // For a job that collects: the runs of the best remedy, if a probe has made them.
  std::vector<TrialResult> data;
};

using ProfilerOpener = std::function<std::unique_ptr<Profiler>(Target&, const Tools&)>;

// For diagnose, group and check. Throws a UserError for bad input; any fault is an answer in the report.
Diagnosis diagnose(const Job& job, const RuleBase& rules, const ProfilerOpener& open = open_profiler);

// The job's metrics as the profiler names them.
Strings names_asked_for(const Job& job, Profiler& profiler);

// Queries get a floor of their own, since a --timeout is chosen for probes.
Tools tools_for(const Job& job, const RuleBase& rules, Runner& runner);

}  // namespace metric_bisect
