#pragma once

#include <string>

#include "diagnosis/job.h"
#include "tables/merge.h"

namespace metric_bisect {

struct CollectOptions {
  std::string native_folder;
  // Holds the finished groups until all are done, where the job has no journal of its own.
  std::string checkpoint;
};

struct Collection {
  Merged merged;  // its problems are the data that was missed
  Strings notes;
  bool interrupted = false;
  bool resumable = false;        // a rerun does only the groups that failed
  std::string spent_checkpoint;  // to remove once the table is saved
};

// Runs each group of the plan on the job's target. Nothing of the report's own target is run.
Collection collect(const Job& job, const Report& report, const CollectOptions& options,
                   const RuleBase& rules);

}  // namespace metric_bisect
