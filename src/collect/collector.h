// Turns a recipe into runs of the program, with the kind of replay that it asks for or that is cheapest. Both
// `collect` and the runs that test a remedy go through here.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "collect/application_replay.h"
#include "collect/progress.h"
#include "store/journal.h"

namespace metric_bisect {

struct GroupRuns {
  Strings metrics;
  std::vector<ProbeResult> runs;  // none if it was never started
  bool is_whole = false;          // every run that it needs has passed
  // Kernel replay of the kernels that differed between those runs. Its rows take the place of theirs.
  std::optional<ProbeResult> replayed;
};

struct CollectorSetup {
  RunProbe run;        // the program's runs
  RunProbe configure;  // tries metrics, and runs no program of the user's
  RunSettings settings;
  std::size_t width = 1;  // how many groups may run at once
  bool stops_at_failure = false;
  bool may_add_metrics = false;  // to another profiler's runs, for the evidence that joins them
  Journal* journal = nullptr;
  std::string native_folder;
  std::optional<double> seconds_for_a_run;  // where a report has timed the program
  Strings partial_group;                    // for which a failure that only warns counts as a pass
};

class Collector {
 public:
  // The job gives the limit on time, and takes the notices.
  Collector(const Job& job, Profiler& profiler, const Tools& tools, Recipe recipe, CollectorSetup setup);

  // Whatever it throws, the groups still hold what was collected.
  void run(std::vector<GroupRuns>& groups);

 private:
  void run_rotation(std::vector<GroupRuns>& groups);
  void count_work_twice(std::vector<GroupRuns>& groups);
  void choose_replay_for(const std::vector<GroupRuns>& groups, const std::vector<std::size_t>& open);
  void run_group(GroupRuns& group, std::size_t index, std::size_t slot);
  void run_whole(GroupRuns& group, const Probe& probe);
  void run_passes(GroupRuns& group, std::size_t index, const Probe& probe);
  std::unique_ptr<ApplicationReplay> start_replay(Probe probe, const Strings& metrics);
  void replay_kernels_that_differ(GroupRuns& group);
  const std::vector<Strings>& parts_of(const Strings& metrics);
  std::size_t runs_for(const Strings& metrics);
  void count_run(const ProbeResult& result);

  Probe probe_for(std::size_t index, std::size_t slot);
  int passes_of(const Strings& metrics);
  const Outcome& probe_without_program(const Strings& metrics);
  bool can_add(const std::string& count, const Strings& metrics);
  bool resume(GroupRuns& group, const std::string& key) const;
  void record(const GroupRuns& group, const std::string& key) const;

  const Job& job_;
  Profiler& profiler_;
  Tools tools_;
  const Recipe recipe_;
  const std::vector<Recipe> runs_;  // one for each group
  const CollectorSetup setup_;
  bool makes_own_passes_;
  bool may_count_work_;  // by adding the count of instructions, which checks a join
  CollectProgress progress_;

  std::atomic<Replay> replay_;
  std::optional<double> kernel_replay_timeout_;
  // The run that `auto` judges by. Application replay goes on from it.
  std::unique_ptr<ApplicationReplay> first_replay_;
  std::size_t first_group_ = 0;
  std::mutex mutex_;
  std::map<Strings, Outcome> tried_;
  std::mutex parts_mutex_;
  std::map<Strings, std::vector<Strings>> parts_;
};

}  // namespace metric_bisect
