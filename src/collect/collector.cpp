#include "collect/collector.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "collect/replay_plan.h"
#include "model/kernel_name.h"
#include "process/interrupt.h"
#include "process/parallel.h"
#include "profilers/backend.h"
#include "profilers/edit.h"
#include "tables/launch_matching.h"

namespace metric_bisect {
namespace {

// A kernel that waits for the host can hang under kernel replay. `auto` gives up at this multiple of the
// time that application replay would have taken.
constexpr double kPatienceWithKernelReplay = 3;
constexpr double kLeastKernelReplaySeconds = 20;

// How far a launch must differ between runs.
enum class Difference { cannot_be_joined, in_work };

// The function names of the kernels whose launches are not the same in all the runs.
Strings kernels_that_differ(const std::vector<ProbeResult>& runs, Difference difference) {
  std::vector<const Table*> tables;
  for (const ProbeResult& run : runs) tables.push_back(&run.table);
  const Matching matching = match_launches(tables, Origin::collection);
  std::vector<std::size_t> runs_with(matching.is_refuted.size());
  for (const auto& launches : matching.launch_of) {
    for (const std::size_t launch : launches) ++runs_with[launch];
  }
  std::set<const std::string*> kernels;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (std::size_t row = 0; row < tables[run]->rows.size(); ++row) {
      const std::size_t launch = matching.launch_of[run][row];
      if (matching.is_refuted[launch] || runs_with[launch] < runs.size() ||
          (difference == Difference::in_work && matching.is_uneven[launch]))
        kernels.insert(&tables[run]->rows[row].kernel.get());
    }
  }
  std::set<std::string> names;
  for (const std::string* kernel : kernels) names.insert(function_name(*kernel));
  return {names.begin(), names.end()};
}

std::string key_for(const Strings& metrics) { return "collect/" + fingerprint_of(metrics); }

bool replay_may_be_the_cause(const Outcome& outcome) {
  return outcome.failed() && !concerns_machine(outcome.category) && !concerns_metrics(outcome.category) &&
         outcome.category != Category::no_kernels;
}

bool all_succeeded(const std::vector<ProbeResult>& runs) {
  return std::all_of(runs.begin(), runs.end(),
                     [](const ProbeResult& run) { return run.outcome.succeeded(); });
}

}  // namespace

Collector::Collector(const Job& job, Profiler& profiler, const Tools& tools, Recipe recipe,
                     CollectorSetup setup)
    : job_(job),
      profiler_(profiler),
      tools_(tools),
      recipe_(std::move(recipe)),
      runs_(profiler.runs_of(recipe_)),
      setup_(std::move(setup)),
      makes_own_passes_(profiler.abilities().runs_one_pass && !job.target.program.empty()),
      may_count_work_(!job.target.samples() && (makes_own_passes_ || setup_.may_add_metrics)),
      progress_(job),
      replay_(recipe_.replay.value_or(Replay::automatic)) {}

void Collector::run(std::vector<GroupRuns>& groups) {
  for (const Recipe& run : runs_) groups.push_back({.metrics = spellings_of(run.items)});
  if (replay_ == Replay::rotate) return run_rotation(groups);
  std::vector<std::size_t> open;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    if (!resume(groups[index], key_for(groups[index].metrics))) open.push_back(index);
  }
  if (open.empty()) return count_work_twice(groups);
  try {
    choose_replay_for(groups, open);
    throw_if_interrupted();
  } catch (const Interrupted&) {
    if (first_replay_) groups[first_group_].runs = first_replay_->finish();
    throw;
  }
  std::atomic<bool> is_stopped{false};
  run_side_by_side(open.size(), setup_.width, [&](std::size_t place, std::size_t slot) {
    if (is_stopped) return;
    run_group(groups[open[place]], open[place], slot);
    if (setup_.stops_at_failure && !groups[open[place]].is_whole) is_stopped = true;
  });
  const bool chose_application_replay =
      recipe_.replay == Replay::automatic && replay_ == Replay::application && !kernel_replay_timeout_;
  throw_if_interrupted();
  count_work_twice(groups);
  if (makes_own_passes_ && chose_application_replay && groups.size() == 1 && groups[0].is_whole)
    replay_kernels_that_differ(groups[0]);
  if (recipe_.replay == Replay::application && groups.size() == 1 &&
      !kernels_that_differ(groups[0].runs, Difference::cannot_be_joined).empty())
    job_.notify(say("Some launches differ from run to run. --replay kernel needs only one run."));
}

// Only two counts of instructions can show that a program does the same work in each run. Where the metrics
// conflict with that count, as PCIe's do, runs are made for it alone.
void Collector::count_work_twice(std::vector<GroupRuns>& groups) {
  constexpr std::size_t kCountsNeeded = 2;
  std::size_t runs = 0;
  std::size_t counts = 0;
  for (const GroupRuns& group : groups) {
    if (!group.is_whole) return;
    runs += group.runs.size();
    for (const ProbeResult& run : group.runs) counts += counts_work(run.table) ? 1 : 0;
  }
  if (!makes_own_passes_ || runs < 2 || counts >= kCountsNeeded || !can_add(kWorkMetric, {kWorkMetric}))
    return;
  for (; counts < kCountsNeeded; ++counts) {
    const std::string key = fmt::format("count/{}", counts);
    GroupRuns counted{.metrics = {kWorkMetric}};
    if (!resume(counted, key)) {
      job_.notify(
          say("Some of the metrics cannot be collected with a count of instructions, so one more run checks "
              "that the program repeats its work."));
      Probe probe = probe_for(0, 0);
      probe.recipe.items = metric_items(counted.metrics);
      probe.recipe.replay = Replay::kernel;
      progress_.add_runs(1);
      run_whole(counted, probe);
      record(counted, key);
    }
    groups.back().runs.push_back(std::move(counted.runs.front()));
    groups.back().is_whole = counted.is_whole;
    throw_if_interrupted();
    if (!counted.is_whole) return;
  }
}

// Rotation gets every group from one run, so the groups become one.
void Collector::run_rotation(std::vector<GroupRuns>& groups) {
  GroupRuns all;
  std::vector<std::size_t> sizes;
  for (const GroupRuns& group : groups) {
    append(all.metrics, group.metrics);
    sizes.push_back(group.metrics.size());
  }
  groups = {all};
  if (resume(groups[0], "rotate/" + key_for(all.metrics))) return;
  Probe probe = probe_for(0, 0);
  probe.recipe.items = metric_items(all.metrics);
  probe.recipe.replay = Replay::rotate;
  probe.recipe.group_sizes = sizes;
  progress_.expect(1, setup_.seconds_for_a_run);
  run_whole(groups[0], probe);
  record(groups[0], "rotate/" + key_for(all.metrics));
  throw_if_interrupted();
}

void Collector::replay_kernels_that_differ(GroupRuns& group) {
  const Strings kernels = kernels_that_differ(group.runs, Difference::in_work);
  if (kernels.empty()) return;
  job_.notify(say("The launches of {} differ from run to run, so kernel replay is used for them.",
                  private_text(abbreviate(kernels, 3))));
  Probe probe = probe_for(0, 0);
  probe.recipe.replay = Replay::kernel;
  // With a filter on names, a count of launches would choose other ones.
  const Selection selection = selection_for(job_.target, probe.recipe);
  if (!selection.launch_count && selection.launch_skip == 0 && selection.kernel.empty())
    probe.recipe.only_kernels = kernels;
  const ProbeResult& first = group.runs.front();
  const Workload workload{.passes = static_cast<std::size_t>(passes_of(group.metrics)),
                          .first_run_seconds = first.seconds,
                          .first_run = first.launch_counts.value_or(LaunchCounts{})};
  if (!job_.timeout)
    probe.settings.timeout =
        kLeastKernelReplaySeconds + kPatienceWithKernelReplay * choose_replay(workload).kernel_seconds;
  progress_.add_runs(1);
  ProbeResult result = setup_.run(probe);
  count_run(result);
  throw_if_interrupted();
  const LaunchCounts counts = result.launch_counts.value_or(LaunchCounts{});
  std::set<std::string> replayed;
  for (const KernelSummary& kernel : result.kernels) replayed.insert(function_name(kernel.name));
  const bool lacks_a_process = std::any_of(group.runs.begin(), group.runs.end(), [&](const ProbeResult& run) {
    return run.launch_counts.value_or(LaunchCounts{}).processes > counts.processes;
  });
  if (!result.outcome.succeeded() || !result.problems.empty() || !counts.left_out.empty() ||
      lacks_a_process || !std::includes(replayed.begin(), replayed.end(), kernels.begin(), kernels.end()))
    return job_.notify(say("Kernel replay could not get them all."));
  const bool is_of_all = probe.recipe.only_kernels.empty();
  for (ProbeResult& run : group.runs)
    std::erase_if(run.table.rows, [&](const Row& row) {
      return is_of_all || std::binary_search(kernels.begin(), kernels.end(), function_name(row.kernel.get()));
    });
  group.replayed = std::move(result);
}

const std::vector<Strings>& Collector::parts_of(const Strings& metrics) {
  const std::scoped_lock lock(parts_mutex_);
  const auto [entry, is_new] = parts_.try_emplace(metrics);
  // A single run is joined to no other, so it needs no count of instructions.
  const bool is_one_run = runs_.size() == 1 && passes_of(metrics) == 1;
  if (!is_new) return entry->second;
  Strings counts;
  for (const char* count : {kWorkMetric, kSassWorkMetric}) {
    if (is_one_run || !can_add(count, metrics)) break;
    counts.emplace_back(count);
  }
  entry->second = replay_parts(metrics, counts, [this](const Strings& part) { return passes_of(part); });
  return entry->second;
}

std::size_t Collector::runs_for(const Strings& metrics) {
  int runs = 0;
  for (const Strings& part : parts_of(metrics)) runs += passes_of(part);
  return static_cast<std::size_t>(runs);
}

void Collector::choose_replay_for(const std::vector<GroupRuns>& groups,
                                  const std::vector<std::size_t>& open) {
  if (!makes_own_passes_ || replay_ == Replay::kernel) {
    if (replay_ == Replay::automatic && profiler_.abilities().replays_application &&
        !job_.target.program.empty())
      job_.notify(
          say("Replay: picked the profiler's own choice, which is kernel replay unless your command names "
              "another."));
    return progress_.expect(open.size(), std::nullopt);
  }
  Workload workload{.groups = open.size(), .passes = 0, .runs = 0};
  for (const std::size_t index : open) {
    workload.passes += static_cast<std::size_t>(passes_of(groups[index].metrics));
    workload.runs += runs_for(groups[index].metrics);
  }
  progress_.expect(workload.runs, setup_.seconds_for_a_run);
  if (replay_ == Replay::application) return;
  if (workload.passes == open.size()) {
    replay_ = Replay::application;
    return job_.notify(say("Replay: none is needed, since the metrics take one pass in each run."));
  }

  first_group_ = open.front();
  const Strings& metrics = groups[first_group_].metrics;
  first_replay_ = start_replay(probe_for(first_group_, 0), parts_of(metrics).front());
  const ProbeResult& first = first_replay_->run_next(0);
  progress_.run_ended(first.seconds, first.launch_counts.value_or(LaunchCounts{}).profiled);
  replay_ = Replay::application;
  // A program that fails with no replay at all is not mended by repeating kernels.
  if (!first.outcome.succeeded()) return;

  workload.first_run_seconds = first.seconds;
  workload.first_run = first.launch_counts.value_or(LaunchCounts{});
  const ReplayChoice choice = choose_replay(workload);
  for (const Message& reason : choice.reasons) job_.notify(reason);
  if (choice.replay == Replay::application) return progress_.expect(workload.runs - 1, first.seconds);
  replay_ = Replay::automatic;
  kernel_replay_timeout_ = kLeastKernelReplaySeconds + kPatienceWithKernelReplay * choice.application_seconds;
  progress_.expect(open.size(), choice.kernel_seconds / static_cast<double>(open.size()));
}

// From here on, `automatic` means kernel replay with application replay to fall back on.
void Collector::run_group(GroupRuns& group, std::size_t index, std::size_t slot) {
  Probe probe = probe_for(index, slot);
  const Replay replay = replay_;
  const bool can_fall_back =
      replay == Replay::automatic && !job_.target.program.empty() &&
      (makes_own_passes_ || (recipe_.replay && profiler_.abilities().replays_application));
  std::optional<ProbeResult> under_kernel_replay;
  if (replay != Replay::application) {
    Probe whole = probe;
    if (replay == Replay::automatic) whole.recipe.replay.reset();
    if (runs_.size() > 1 && !contains(group.metrics, kWorkMetric) && can_add(kWorkMetric, group.metrics))
      whole.recipe.items.push_back({ItemKind::metric, kWorkMetric});
    if (!job_.timeout && kernel_replay_timeout_) whole.settings.timeout = *kernel_replay_timeout_;
    run_whole(group, whole);
    const Outcome& outcome = group.runs.back().outcome;
    // Our own first run has shown that the program survives one pass. Nothing has shown that of another
    // profiler.
    const bool replay_is_suspect =
        makes_own_passes_ ? replay_may_be_the_cause(outcome) : program_died(outcome);
    if (!can_fall_back || !replay_is_suspect) return record(group, key_for(group.metrics));
    under_kernel_replay = std::move(group.runs.back());
    group.runs.clear();
    job_.notify(say("Kernel replay broke the program ({}), so application replay is used instead.",
                    under_kernel_replay->outcome.message));
    progress_.add_runs(makes_own_passes_ ? runs_for(group.metrics) - 1 : 1);
  }

  probe = probe_for(index, slot);
  probe.recipe.replay = Replay::application;
  if (makes_own_passes_) {
    run_passes(group, index, probe);
  } else {
    run_whole(group, probe);
  }
  if (under_kernel_replay && group.is_whole) replay_ = Replay::application;
  const bool got_no_row = group.runs.empty() || group.runs.front().table.rows.empty();
  if (under_kernel_replay && !group.is_whole && got_no_row) group.runs = {std::move(*under_kernel_replay)};
  record(group, key_for(group.metrics));
}

void Collector::run_whole(GroupRuns& group, const Probe& probe) {
  ProbeResult result = setup_.run(probe);
  count_run(result);
  if (!setup_.partial_group.empty() && group.metrics == setup_.partial_group &&
      tools_.rules.only_warns(result.outcome.signature)) {
    result.notes.push_back(
        say("The last group has what the device can give of {}.", join(group.metrics, ", ")));
    result.outcome = {};
  }
  group.is_whole = result.outcome.succeeded();
  group.runs.push_back(std::move(result));
}

void Collector::run_passes(GroupRuns& group, std::size_t index, const Probe& probe) {
  const auto keep = [&](ApplicationReplay& replay) {
    for (ProbeResult& run : replay.finish()) group.runs.push_back(std::move(run));
  };
  std::vector<Strings> parts = parts_of(group.metrics);
  for (std::size_t place = 0; place < parts.size(); ++place) {
    const Strings part = parts[place];
    const auto replay =
        index == first_group_ && first_replay_ ? std::move(first_replay_) : start_replay(probe, part);
    try {
      while (replay->has_more()) count_run(replay->run_next(probe.settings.slot));
    } catch (...) {
      keep(*replay);
      throw;
    }
    keep(*replay);
    // A metric with no value says nothing about the next part.
    const Outcome& outcome = group.runs.back().outcome;
    if (!outcome.succeeded() && !concerns_metrics(outcome.category)) return;
    if (contains(part, kWorkMetric) || !contains(part, kSassWorkMetric)) continue;
    // The SASS pass slows a kernel down, so one that polls counts otherwise there. A plain count then
    // decides.
    Table& table = group.runs.back().table;
    table.counts_by_sass = true;
    if (kernels_that_differ(group.runs, Difference::in_work).empty()) continue;
    table.counts_by_sass = false;
    parts.push_back({kWorkMetric});
    progress_.add_runs(1);
  }
  group.is_whole = all_succeeded(group.runs);
}

std::unique_ptr<ApplicationReplay> Collector::start_replay(Probe probe, const Strings& metrics) {
  probe.recipe.items = metric_items(metrics);
  return std::make_unique<ApplicationReplay>(profiler_, setup_.run, tools_.runner.scratch(), std::move(probe),
                                             passes_of(metrics));
}

void Collector::count_run(const ProbeResult& result) {
  progress_.run_ended(result.seconds, result.launch_counts.value_or(LaunchCounts{}).profiled);
  progress_.warn_if_long();
}

Probe Collector::probe_for(std::size_t index, std::size_t slot) {
  Probe probe{runs_[index], setup_.settings};
  probe.settings.slot = slot;
  probe.settings.on_launches = [this](std::uint64_t launches) { progress_.launches_done(launches); };
  if (!setup_.native_folder.empty()) {
    probe.settings.native_path = fresh_path(fmt::format("{}/group-{}", setup_.native_folder, index + 1),
                                            command_line_of(backend_of(job_.target)).native_extension);
  }
  return probe;
}

// Tries the metrics in the configuration stage where the profiler has one, and otherwise on the built-in
// kernel.
const Outcome& Collector::probe_without_program(const Strings& metrics) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = tried_.find(metrics); known != tried_.end()) return known->second;
  const Probe probe{{.stage = profiler_.abilities().configures ? Stage::configuration : Stage::builtin,
                     .items = items_for(job_.target, metrics)},
                    {.timeout = tools_.query_timeout}};
  return tried_[metrics] = setup_.configure(probe).outcome;
}

// A group that cannot be configured counts as one pass, and its run then says why.
int Collector::passes_of(const Strings& metrics) {
  return std::max(probe_without_program(metrics).replay_passes.value_or(1), 1);
}

// The group was verified without the instruction count, which may be the very thing that it conflicts with.
bool Collector::can_add(const std::string& count, const Strings& metrics) {
  if (!may_count_work_ || !profiler_.catalog().knows(count)) return false;
  if (contains(metrics, count)) return true;
  if (!profiler_.abilities().configures && !profiler_.abilities().runs_builtin) return false;
  Strings counted = metrics;
  counted.insert(std::upper_bound(counted.begin(), counted.end(), count), count);
  return probe_without_program(counted).succeeded();
}

bool Collector::resume(GroupRuns& group, const std::string& key) const {
  if (setup_.journal == nullptr) return false;
  for (auto run = setup_.journal->take_result(key); run;
       run = setup_.journal->take_result(fmt::format("{}/{}", key, group.runs.size() + 1)))
    group.runs.push_back(std::move(*run));
  group.is_whole = !group.runs.empty();
  if (group.is_whole)
    job_.notify(say("The values of {} come from the journal, and were not measured again.",
                    listed_names(group.metrics)));
  return group.is_whole;
}

// The first run goes in last, so that a journal which has it has them all.
void Collector::record(const GroupRuns& group, const std::string& key) const {
  if (!group.is_whole || setup_.journal == nullptr) return;
  setup_.journal->forget({fmt::format("{}/{}", key, group.runs.size() + 1)});
  for (std::size_t number = group.runs.size(); number > 0; --number)
    setup_.journal->add(number == 1 ? key : fmt::format("{}/{}", key, number), group.runs[number - 1]);
}

}  // namespace metric_bisect
