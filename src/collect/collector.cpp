#include "collect/collector.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "collect/replay_choice.h"
#include "diagnose/metrics/stages.h"
#include "process/interrupt.h"
#include "process/parallel.h"

namespace metric_bisect {
namespace {

// A whole run of a program under many passes may take hours, and there is no control to go by.
constexpr double kUsualTimeoutSeconds = 24 * 3600;
// Each batch of a run has to step through all the other passes, at 20 ms each, and its counter data has room
// for them all. So a larger group is replayed in parts.
constexpr int kMostPassesInAPart = 8;
// A kernel that waits for the host can hang under kernel replay. `auto` gives up at this multiple of the
// time that application replay would have taken.
constexpr double kPatienceWithKernelReplay = 3;
constexpr double kLeastKernelReplaySeconds = 20;

// Dealt out like cards, so that each part has metrics of every unit, which can share passes.
std::vector<Strings> parts_of(const Strings& metrics, int passes) {
  const auto wanted = static_cast<std::size_t>((passes + kMostPassesInAPart - 1) / kMostPassesInAPart);
  std::vector<Strings> parts(std::clamp<std::size_t>(wanted, 1, metrics.size()));
  for (std::size_t i = 0; i < metrics.size(); ++i) parts[i % parts.size()].push_back(metrics[i]);
  return parts;
}

std::string key_for(const Strings& metrics) { return "collect/" + fingerprint_of(metrics); }

bool replay_may_be_the_cause(const Outcome& outcome) {
  return outcome.failed() && !concerns_machine(outcome.category) && !concerns_metrics(outcome.category) &&
         outcome.category != Category::no_kernels;
}

bool all_succeeded(const std::vector<TrialResult>& runs) {
  return std::all_of(runs.begin(), runs.end(),
                     [](const TrialResult& run) { return run.outcome.succeeded(); });
}

}  // namespace

GroupRunner::GroupRunner(const Job& job, const CollectOptions& options, Profiler& profiler,
                         const Tools& tools, Journal& journal)
    : job_(job),
      options_(options),
      profiler_(profiler),
      tools_(tools),
      journal_(journal),
      stage_(last_stage(job.target, profiler)),
      makes_own_passes_(profiler.abilities().runs_one_pass && !job.target.program.empty()),
      progress_(job),
      replay_(options.replay) {}

void GroupRunner::run(std::vector<GroupRuns>& groups) {
  if (replay_ == Replay::rotate) return run_rotation(groups);
  has_several_groups_ = groups.size() > 1;
  std::vector<std::size_t> open;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    if (!resume(groups[index], key_for(groups[index].metrics))) open.push_back(index);
  }
  if (open.empty()) return;
  try {
    choose_replay_for(groups, open);
    throw_if_interrupted();
  } catch (const Interrupted&) {
    if (scout_) groups[scouted_group_].runs = scout_->finish();
    throw;
  }
  run_side_by_side(open.size(), width_of(job_, stage_), [&](std::size_t place, std::size_t slot) {
    run_group(groups[open[place]], open[place], slot);
  });
  throw_if_interrupted();
}

// All the groups become one.
void GroupRunner::run_rotation(std::vector<GroupRuns>& groups) {
  GroupRuns all;
  std::vector<std::size_t> sizes;
  for (const GroupRuns& group : groups) {
    append(all.metrics, group.metrics);
    sizes.push_back(group.metrics.size());
  }
  groups = {all};
  if (resume(groups[0], "rotate/" + key_for(all.metrics))) return;
  Trial trial = trial_for(all.metrics, 0, 0);
  trial.replay = Replay::rotate;
  trial.group_sizes = sizes;
  progress_.expect(1, options_.seconds_for_a_run);
  run_whole(groups[0], trial);
  record(groups[0], "rotate/" + key_for(all.metrics));
  throw_if_interrupted();
}

void GroupRunner::choose_replay_for(const std::vector<GroupRuns>& groups,
                                    const std::vector<std::size_t>& open) {
  if (!makes_own_passes_ || replay_ == Replay::kernel) {
    if (replay_ == Replay::automatic && profiler_.abilities().replays_application &&
        !job_.target.program.empty())
      job_.notify(say(Say::chose_profilers_replay));
    return progress_.expect(open.size(), std::nullopt);
  }
  Workload workload{.groups = open.size(), .passes = 0};
  for (const std::size_t index : open)
    workload.passes += static_cast<std::size_t>(passes_of(groups[index].metrics));
  progress_.expect(workload.passes, options_.seconds_for_a_run);
  if (replay_ == Replay::application) return;
  if (workload.passes == open.size()) {
    replay_ = Replay::application;
    return job_.notify(say(Say::chose_one_pass));
  }

  scouted_group_ = open.front();
  const Strings& metrics = groups[scouted_group_].metrics;
  scout_ = start_replay(trial_for(metrics, scouted_group_, 0), parts_of(metrics, passes_of(metrics)).front());
  const TrialResult& first = scout_->run_next();
  progress_.run_ended(first.seconds, first.census.value_or(Census{}).profiled);
  replay_ = Replay::application;
  // What fails with no replay at all is not mended by repeating kernels.
  if (!first.outcome.succeeded()) return;

  workload.first_run_seconds = first.seconds;
  workload.first_run = first.census.value_or(Census{});
  const ReplayChoice choice = choose_replay(workload);
  for (const Message& reason : choice.reasons) job_.notify(reason);
  if (choice.replay == Replay::application) return progress_.expect(workload.passes - 1, first.seconds);
  replay_ = Replay::automatic;
  kernel_replay_timeout_ = kLeastKernelReplaySeconds + kPatienceWithKernelReplay * choice.application_seconds;
  progress_.expect(open.size(), choice.kernel_seconds / static_cast<double>(open.size()));
}

// From here on, `automatic` means kernel replay with application replay to fall back on.
void GroupRunner::run_group(GroupRuns& group, std::size_t index, std::size_t slot) {
  Trial trial = trial_for(group.metrics, index, slot);
  const Replay replay = replay_;
  const bool can_fall_back = replay == Replay::automatic && !job_.target.program.empty() &&
                             (makes_own_passes_ || profiler_.abilities().replays_application);
  std::optional<TrialResult> under_kernel_replay;
  if (replay != Replay::application) {
    Trial whole = trial;
    if (replay == Replay::kernel) whole.replay = Replay::kernel;
    if (!job_.timeout && kernel_replay_timeout_) whole.timeout = *kernel_replay_timeout_;
    run_whole(group, whole);
    const Outcome& outcome = group.runs.back().outcome;
    // Our own first run has shown that the program survives one pass. Nothing has shown that of another
    // profiler.
    const bool replay_is_suspect =
        makes_own_passes_ ? replay_may_be_the_cause(outcome) : program_died(outcome);
    if (!can_fall_back || !replay_is_suspect) return record(group, key_for(group.metrics));
    under_kernel_replay = std::move(group.runs.back());
    group.runs.clear();
    job_.notify(say(Say::fell_back_to_application_replay, under_kernel_replay->outcome.message));
    progress_.add_runs(makes_own_passes_ ? static_cast<std::size_t>(passes_of(group.metrics)) - 1 : 1);
  }

  trial = trial_for(group.metrics, index, slot);
  trial.replay = Replay::application;
  if (makes_own_passes_) {
    run_passes(group, index, trial);
  } else {
    run_whole(group, trial);
  }
  if (under_kernel_replay && group.is_whole) replay_ = Replay::application;
  const bool got_no_row = group.runs.empty() || group.runs.front().table.rows.empty();
  if (under_kernel_replay && !group.is_whole && got_no_row) group.runs = {std::move(*under_kernel_replay)};
  record(group, key_for(group.metrics));
}

void GroupRunner::run_whole(GroupRuns& group, const Trial& trial) {
  TrialResult result = executor_.run(profiler_, trial);
  count_run(result);
  if (group.metrics == partial_ && tools_.rules.only_warns(result.outcome.signature)) {
    result.notes.push_back(say(Say::partial_group, join(group.metrics, ", ")));
    result.outcome = {};
  }
  group.is_whole = result.outcome.succeeded();
  group.runs.push_back(std::move(result));
}

void GroupRunner::run_passes(GroupRuns& group, std::size_t index, const Trial& trial) {
  const auto keep = [&](ApplicationReplay& replay) {
    for (TrialResult& run : replay.finish()) group.runs.push_back(std::move(run));
  };
  for (const Strings& part : parts_of(group.metrics, passes_of(group.metrics))) {
    const auto replay = index == scouted_group_ && scout_ ? std::move(scout_) : start_replay(trial, part);
    try {
      while (replay->has_more()) count_run(replay->run_next());
    } catch (...) {
      keep(*replay);
      throw;
    }
    keep(*replay);
    // A metric with no value says nothing about the next part.
    const Outcome& outcome = group.runs.back().outcome;
    if (!outcome.succeeded() && !concerns_metrics(outcome.category)) return;
  }
  group.is_whole = all_succeeded(group.runs);
}

std::unique_ptr<ApplicationReplay> GroupRunner::start_replay(Trial trial, const Strings& metrics) {
  trial.items = metric_items(metrics);
  const auto run = [this](const Trial& pass) { return executor_.run(profiler_, pass); };
  return std::make_unique<ApplicationReplay>(profiler_, run, tools_.runner.scratch(), std::move(trial),
                                             passes_of(metrics));
}

void GroupRunner::count_run(const TrialResult& result) {
  progress_.run_ended(result.seconds, result.census.value_or(Census{}).profiled);
  progress_.warn_if_long();
}

Trial GroupRunner::trial_for(const Strings& metrics, std::size_t index, std::size_t slot) {
  Trial trial{.stage = stage_,
              .items = items_for(job_.target, metrics),
              .keep_table = true,
              .slot = slot,
              .timeout = job_.timeout.value_or(kUsualTimeoutSeconds),
              .on_launches = [this](std::uint64_t launches) { progress_.launches_done(launches); }};
  if (!options_.native_folder.empty()) {
    trial.native_path = fresh_path(fmt::format("{}/group-{}", options_.native_folder, index + 1),
                                   command_line_of(backend_of(job_.target)).native_extension);
  }
  return trial;
}

// A group that cannot be configured counts as one pass, and its run then says why.
int GroupRunner::passes_of(const Strings& metrics) {
  const std::scoped_lock lock(mutex_);
  int& passes = passes_[metrics];
  const Trial trial{
      .stage = Stage::configuration, .items = metric_items(metrics), .timeout = tools_.query_timeout};
  if (passes == 0) passes = std::max(executor_.run(profiler_, trial).outcome.replay_passes.value_or(1), 1);
  return passes;
}

bool GroupRunner::resume(GroupRuns& group, const std::string& key) {
  for (auto run = journal_.take_result(key); run;
       run = journal_.take_result(fmt::format("{}/{}", key, group.runs.size() + 1)))
    group.runs.push_back(std::move(*run));
  group.is_whole = !group.runs.empty();
  return group.is_whole;
}

// The first run goes in last, so that a journal which has it has them all.
void GroupRunner::record(const GroupRuns& group, const std::string& key) {
  // The automatic journal is only for the other groups' sake.
  if (!group.is_whole || (job_.journal.empty() && !has_several_groups_)) return;
  journal_.forget({fmt::format("{}/{}", key, group.runs.size() + 1)});
  for (std::size_t number = group.runs.size(); number > 0; --number)
    journal_.add(number == 1 ? key : fmt::format("{}/{}", key, number), group.runs[number - 1]);
}

}  // namespace metric_bisect
