// Runs a plan's groups on the program, with the kind of replay that was asked for or that is cheapest.
#pragma once

#include <atomic>
#include <memory>

#include "collect/application_replay.h"
#include "collect/progress.h"
#include "diagnose/planned_collection.h"
#include "probing/executor.h"
#include "store/journal.h"

namespace metric_bisect {

struct GroupRuns {
  Strings metrics;
  std::vector<TrialResult> runs;  // none if it was never started
  bool is_whole = false;          // every run that it needs has passed
};

class GroupRunner {
 public:
  GroupRunner(const Job& job, const CollectOptions& options, Profiler& profiler, const Tools& tools,
              Journal& journal);

  // A failure that only warns counts as a pass for this group.
  void accept_warnings_for(Strings metrics) { partial_ = std::move(metrics); }
  // If it throws Interrupted or LauncherFailed, the groups still hold what was collected.
  void run(std::vector<GroupRuns>& groups);

 private:
  void run_rotation(std::vector<GroupRuns>& groups);
  void choose_replay_for(const std::vector<GroupRuns>& groups, const std::vector<std::size_t>& open);
  void run_group(GroupRuns& group, std::size_t index, std::size_t slot);
  void run_whole(GroupRuns& group, const Trial& trial);
  void run_passes(GroupRuns& group, std::size_t index, const Trial& trial);
  std::unique_ptr<ApplicationReplay> start_replay(Trial trial, const Strings& metrics);
  void count_run(const TrialResult& result);

  Trial trial_for(const Strings& metrics, std::size_t index, std::size_t slot);
  int passes_of(const Strings& metrics);
  bool resume(GroupRuns& group, const std::string& key);
  void record(const GroupRuns& group, const std::string& key);

  const Job& job_;
  const CollectOptions& options_;
  Profiler& profiler_;
  Tools tools_;
  Executor executor_{job_, tools_.runner};
  Journal& journal_;
  Stage stage_;
  bool makes_own_passes_;
  CollectProgress progress_;
  Strings partial_;
  bool has_several_groups_ = false;

  std::atomic<Replay> replay_;
  std::optional<double> kernel_replay_timeout_;
  // The run that `auto` judges by. Application replay goes on from it.
  std::unique_ptr<ApplicationReplay> scout_;
  std::size_t scouted_group_ = 0;
  std::mutex mutex_;
  std::map<Strings, int> passes_;
};

}  // namespace metric_bisect
