// The command `collect`: a plan, and then the collector with no loop round it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "collect/joining.h"
#include "model/report.h"
#include "probing/job.h"

namespace metric_bisect {

struct CollectOptions {
  // Splits the job's metrics into groups that work, as the command `group` does.
  std::function<Report(const Job&)> find_groups;
  std::vector<Strings> groups;  // of --group, which are run as they are
  Replay replay = Replay::automatic;
  bool needs_time = false;  // the table is sorted by time, so that is collected too
  bool uses_counters = true;
  bool traces = false;  // in a run of its own, whether or not the counters work
  std::optional<std::int64_t>
      sample;  // the launches of each kernel and shape that the counters get, unless the job says
  std::string native_folder;
  // Where a job with no journal of its own saves its finished groups, if others are left. It ends in
  // .journal.
  std::string journal_stem;
};

struct PlannedCollection {
  Collection collection;
  std::optional<TracedRun> timeline;
  bool interrupted = false;
  std::string journal;  // with which the same command runs only the groups that are left
};

// Runs each group of the report's plan on the job's target. Nothing of the report's own target is run. With
// no report, it makes a plan for the job's metrics. Where the counters fail, it traces the program in their
// place.
PlannedCollection collect(const Job& job, const std::optional<Report>& report, const CollectOptions& options,
                          const RuleBase& rules);

}  // namespace metric_bisect
