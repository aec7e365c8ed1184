#pragma once

#include <string>

#include "model/report.h"
#include "probing/job.h"
#include "rules/rule_base.h"
#include "tables/merge.h"
#include "tables/trial_result.h"

namespace metric_bisect {

struct CollectOptions {
  Replay replay = Replay::automatic;
  bool needs_time = false;  // the table is sorted by time, so that is collected too
  std::string native_folder;
  // Holds the finished groups until all are done, where the job has no journal of its own.
  std::string checkpoint;
  std::optional<double> seconds_for_a_run;  // where a report has timed the program
};

struct Collection {
  Merged merged;  // its problems are the data that was missed
  Messages notes;
  bool interrupted = false;
  bool resumable = false;        // a rerun does only the groups that failed
  std::string spent_checkpoint;  // to remove once the table is saved
};

// The table of runs that a diagnosis has made already.
Collection collection_of(std::vector<TrialResult> runs, const Target& target, const RuleBase& rules);

// Runs each group of the report's plan on the job's target. Nothing of the report's own target is run. With
// no report, it makes a plan for the job's metrics.
Collection collect(const Job& job, const std::optional<Report>& report, CollectOptions options,
                   const RuleBase& rules);

}  // namespace metric_bisect
