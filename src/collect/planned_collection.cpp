#include "collect/planned_collection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/saving.h"
#include "collect/collect_plan.h"
#include "collect/collector.h"
#include "probing/executor.h"
#include "probing/identity.h"
#include "probing/machine.h"
#include "process/interrupt.h"
#include "profilers/backend.h"
#include "profilers/cupti/tracer.h"
#include "profilers/named_files.h"
#include "profilers/ncu/reports.h"
#include "rules/advice.h"

namespace metric_bisect {
namespace {

// A whole run of a program under many passes may take hours, and there is no control to go by.
constexpr double kUsualTimeoutSeconds = 24 * 3600;

// Returns its path, or nothing if it cannot be saved, which costs only the time to run those groups again.
std::string save_journal(const std::string& path, const std::string& stem) {
  return save_anywhere(
      stem + ".journal",
      [&](const ByteSink& sink) { stream_file(path, "journal", limits::kJournalBytes, sink); }, true);
}

void prepare_native_folder(const std::string& folder, const Target& target, Messages& notes) {
  if (folder.empty()) return;
  make_folders(folder, "--native");
  const CommandLine& profiler = command_line_of(backend_of(target));
  notes.push_back(say("Each group's {} file is in {}. Open one with {}.", profiler.native_extension,
                      private_text(folder), profiler.native_viewers));
}

Strings ncu_reports_in(const std::string& folder) {
  Strings paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().extension() == ".ncu-rep") paths.push_back(entry->path());
  }
  return paths;
}

void merge_new_reports(const std::string& folder, const Strings& earlier, const Target& target,
                       const Tools& tools, Messages& notes) {
  Strings reports = ncu_reports_in(folder);
  std::erase_if(reports, [&](const std::string& path) { return contains(earlier, path); });
  // ncu's merge tool would average the ranks' launches.
  if (reports.size() < 2 || may_start_ranks(target.wrapper)) return;
  const std::string merged = fresh_path(folder + "/merged", ".ncu-rep");
  if (merge_ncu_reports(reports, merged, target.profiler_path, tools))
    notes.push_back(say("ncu's own tool has joined them into {}.", private_text(merged)));
}

void require_replay(Replay replay, const Job& job, const Abilities& abilities) {
  if (replay == Replay::automatic) return;
  if (job.target.program.empty())
    throw UserError("--replay is about your program's launches. Give the program after --.");
  if (replay == Replay::rotate && (!abilities.runs_one_pass || job.target.samples()))
    throw UserError(
        "--replay rotate needs CUPTI's range profiler. Use --profiler cupti and --mode range, or another "
        "--replay.");
}

// The time of the longest probe that ran the program, where the report was made with this same one.
std::optional<double> seconds_for_a_run(const Report& report, const Target& target) {
  if (report.target.program != target.program || !report.coverage) return std::nullopt;
  constexpr double kSecondsPerLaunch = 0.001;
  for (const ProbeRecord& probe : report.probes) {
    if (probe.stage != Stage::trace) continue;
    const bool profiles_all = target.selection == Selection{};
    return probe.seconds +
           (profiles_all ? static_cast<double>(report.coverage->launches) * kSecondsPerLaunch : 0);
  }
  return std::nullopt;
}

// What the runs of one collection share.
struct CollectRuns {
  const Job& job;
  Tools tools;
  Target target;
  std::unique_ptr<Profiler> profiler;
  std::atomic<bool> has_shown_output{false};

  double timeout() const { return job.timeout.value_or(kUsualTimeoutSeconds); }

  ProbeResult run(Profiler& with, Probe probe) {
    const bool is_the_program = runs_the_program(probe.recipe.stage) && !target.program.empty();
    if (is_the_program && !has_shown_output.exchange(true)) probe.settings.on_output = job.on_program_output;
    return Executor(job, tools.runner).run(with, probe);
  }
};

PlannedCollection collect_groups(CollectRuns& runs, const std::optional<Report>& report,
                                 const CollectOptions& options) {
  const Job& job = runs.job;
  const Tools& tools = runs.tools;
  Target& target = runs.target;
  if (const auto& program = backend_of(target).command_line; program && !program->has_table)
    throw UserError(
        fmt::format("{} gives no table of values. Use --profiler cupti or ncu.", backend_of(target).name));
  const auto& profiler = runs.profiler = open_profiler(target, tools);
  const bool has_program = !target.program.empty() || backend_of(target).is_users_command;
  if (!has_program && !profiler->abilities().runs_builtin)
    throw UserError(
        "this metric-bisect was built without CUPTI, so it has no built-in kernel. Give a program after --.");
  require_replay(options.replay, job, profiler->abilities());
  CollectPlan plan = plan_collection(job, target, report, options, *profiler, tools.rules);
  Messages notes = target.notes;
  prepare_native_folder(options.native_folder, target, notes);
  const Strings earlier_reports = ncu_reports_in(options.native_folder);

  // One group leaves nothing to resume.
  const ScratchFolder folder(tools.runner.scratch());
  std::optional<Journal> journal;
  if (!job.journal.empty() || plan.groups.size() > 1)
    journal.emplace(job.journal.empty() ? folder.path("journal") : job.journal, identity_of(target),
                    code_files_of(target));
  const RunProbe run = [&](const Probe& probe) { return runs.run(*profiler, probe); };
  const Recipe recipe{.stage = has_program ? Stage::program : Stage::builtin,
                      .groups = plan.groups,
                      .per_kernel = target.selection.per_kernel ? std::nullopt : options.sample,
                      .replay = options.replay};
  // A count of launches ends collecting, and would cut the trace short. The counters would spoil a timeline.
  const bool traces_meanwhile = options.traces && !job.wants_timeline &&
                                profiler->abilities().runs_one_pass && !target.samples() &&
                                plan.passes == 1 && options.replay != Replay::rotate &&
                                !target.selection.launch_count && job.journal.empty();
  const CollectorSetup setup{
      .run = run,
      .configure = run,
      .settings = {.keep_table = true,
                   .keep_files = profiler->writes_files(recipe),
                   .also_traces = traces_meanwhile,
                   .timeout = runs.timeout()},
      .width = width_of(job, recipe.stage),
      .may_add_metrics = !report || !report->max_passes,
      .journal = journal ? &*journal : nullptr,
      .native_folder = options.native_folder,
      .seconds_for_a_run = report ? seconds_for_a_run(*report, job.target) : std::nullopt,
      .partial_group = plan.partial_sections};
  PlannedCollection result;
  std::vector<GroupRuns> groups;
  try {
    if (!plan.groups.empty()) Collector(job, *profiler, tools, recipe, setup).run(groups);
  } catch (const Interrupted&) {
    result.interrupted = true;
  } catch (const LauncherFailed& error) {
    plan.problems.push_back(say("{}", error.what()));
  } catch (const UserError& error) {
    // A full disk does not cost the groups that are done.
    if (std::all_of(groups.begin(), groups.end(), [](const GroupRuns& group) { return group.runs.empty(); }))
      throw;
    plan.problems.push_back(say("{}", error.what()));
  }

  const auto whole = static_cast<std::size_t>(
      std::count_if(groups.begin(), groups.end(), [](const GroupRuns& group) { return group.is_whole; }));
  if (journal && whole > 0 && (whole < groups.size() || result.interrupted))
    result.journal =
        job.journal.empty() ? save_journal(folder.path("journal"), options.journal_stem) : job.journal;
  if (!result.interrupted) merge_new_reports(options.native_folder, earlier_reports, target, tools, notes);
  result.collection = join_runs(std::move(groups), target, tools.rules, std::move(plan.problems));
  for (const auto& path : deliver(std::exchange(result.collection.files, {})))
    notes.push_back(say("The profiler wrote {}.", path));
  result.collection.notes.insert(result.collection.notes.begin(), notes.begin(), notes.end());
  result.collection.has_unasked_time = plan.has_unasked_time;
  return result;
}

Strings asked_metrics(const Job& job, const std::optional<Report>& report) {
  Strings names = report ? report->metrics : Strings{};
  for (const MetricSpec::Item& item : job.metrics.items) names.push_back(item.text);
  return names;
}

void trace_if_needed(CollectRuns& runs, const std::optional<Report>& report, const CollectOptions& options,
                     PlannedCollection& result) {
  Collection& collection = result.collection;
  const bool stands_in = trace_may_serve(collection.failure) &&
                         (collection.merged.table.rows.empty() || collection.program_broke);
  const bool lacks_times =
      !collection.trace && (stands_in || (options.traces && !collection.failure.failed()));
  if (runs.target.program.empty() || result.interrupted) return;
  const bool is_for_table = lacks_times && admits_trace(collection);
  if (!is_for_table && !runs.job.wants_timeline) return;
  if (stands_in && is_for_table)
    runs.job.notify(say("The counters failed, so the program is traced for its kernels' times."));
  try {
    ProbeResult traced = runs.run(*open_tracer(runs.target, runs.profiler.get(), runs.tools),
                                  trace_probe({.timeout = runs.timeout()}));
    narrow_trace(runs.target, runs.profiler.get(), std::nullopt, traced);
    result.interrupted = traced.outcome.status == Status::cannot_tell;
    result.timeline = traced_run_of(traced, runs.tools.rules);
    if (!is_for_table) return append(collection.merged.problems, result.timeline->problems);
    if (stands_in)
      return add_trace_in_place_of(asked_metrics(runs.job, report), std::move(traced), runs.tools.rules,
                                   collection);
    add_trace(std::move(traced), runs.tools.rules, collection);
  } catch (const Blocked& blocked) {
    if (!stands_in)
      collection.merged.problems.push_back(
          to_text(describe_failure("nothing was traced", blocked.outcome, runs.tools.rules)));
  } catch (const Interrupted&) {
    result.interrupted = true;
  } catch (const LauncherFailed& error) {
    collection.merged.problems.emplace_back(error.what());
  }
}

}  // namespace

PlannedCollection collect(const Job& job, const std::optional<Report>& report, const CollectOptions& options,
                          const RuleBase& rules) {
  Runner runner(job.target.launcher, runs_elsewhere(job.target));
  CollectRuns runs{job, tools_for(job, rules, runner), job.target};
  PlannedCollection result;
  try {
    if (options.uses_counters) result = collect_groups(runs, report, options);
  } catch (const Blocked& blocked) {
    result.collection.failure = blocked.outcome;
    result.collection.merged.problems = {
        to_text(describe_failure("no metric was collected", blocked.outcome, rules))};
  }
  trace_if_needed(runs, report, options, result);
  return result;
}

}  // namespace metric_bisect
