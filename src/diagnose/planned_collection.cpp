#include "diagnose/planned_collection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "collect/collector.h"
#include "diagnose/collect_plan.h"
#include "diagnose/diagnose.h"
#include "model/metric_name.h"
#include "probing/identity.h"
#include "probing/machine.h"
#include "process/interrupt.h"
#include "profilers/backend.h"
#include "profilers/ncu_reports.h"
#include "report/messages.h"
#include "rules/advice.h"

namespace metric_bisect {
namespace {

std::unique_ptr<Journal> open_journal(const Job& job, const Target& target, const CollectOptions& options) {
  const Journal::Identity identity = identity_of(target);
  const Journal::Identity files = code_files_of(target);
  if (!job.journal.empty()) return std::make_unique<Journal>(job.journal, identity, files);
  // The name holds the identity, so that collections of different programs keep out of each other's way.
  std::string all = options.native_folder;
  for (const auto& part : identity) all += part.second;
  const std::string path = fmt::format("{}.{}.journal", options.checkpoint, fingerprint(all).substr(0, 8));
  try {
    return std::make_unique<Journal>(path, identity, files);
  } catch (const StaleJournal&) {
    std::remove(path.c_str());
    return std::make_unique<Journal>(path, identity, files);
  }
}

void prepare_native_folder(const std::string& folder, const Target& target, Collection& collection) {
  if (folder.empty()) return;
  make_folders(folder, "--native");
  const CommandLine& profiler = command_line_of(backend_of(target));
  collection.notes.push_back(
      say(Say::native_files, profiler.native_extension, private_text(folder), profiler.native_viewers));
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
                       const Tools& tools, Collection& collection) {
  Strings reports = ncu_reports_in(folder);
  std::erase_if(reports, [&](const std::string& path) { return contains(earlier, path); });
  // The tool would average the ranks' launches.
  if (reports.size() < 2 || may_start_ranks(target.wrapper)) return;
  const std::string merged = fresh_path(folder + "/merged", ".ncu-rep");
  if (merge_ncu_reports(reports, merged, target.profiler_path, tools))
    collection.notes.push_back(say(Say::native_files_merged, private_text(merged)));
}

Message describe_failure(Say kind, const std::string& what, const Outcome& outcome, const RuleBase& rules) {
  const Finding finding = explain_outcome(rules, outcome, {detect_platform()});
  return say(kind, what, private_text(finding.message), name_of(finding.category),
             as_paragraph(finding.fixes));
}

// Joins the groups' runs into one table, and says what is missing from it.
class Joiner {
 public:
  Joiner(const Target& target, const RuleBase& rules, Messages problems, Collection& collection)
      : target_(target), rules_(rules), problems_(std::move(problems)), collection_(collection) {}

  void add(GroupRuns group) {
    const std::string name = fmt::format("group {}", ++groups_);
    for (const auto& metric : names_of_kind(items_for(target_, group.metrics), ItemKind::metric))
      asked_.push_back({.name = metric, .run = name});
    const bool has_failed = std::any_of(group.runs.begin(), group.runs.end(),
                                        [](const TrialResult& run) { return run.outcome.failed(); });
    if (!group.is_whole && !has_failed) problems_.push_back(say(Say::group_not_collected, name));
    for (std::size_t i = 0; i < group.runs.size(); ++i)
      add_run(group.runs.size() == 1 ? name : fmt::format("{} pass {}", name, i + 1),
              std::move(group.runs[i]));
  }

  void finish() {
    for (const auto& [reason, count] : left_out_)
      (reason == LeftOut::must_overlap ? collection_.notes : problems_)
          .push_back(describe_left_out(reason, count));
    Merged& merged = collection_.merged;
    merged = merge(std::move(tables_));
    merged.problems = to_text(problems_);

    // A metric that was lost still has its column. ncu answers a name with no suffix with several that have
    // one.
    std::set<std::string> names;
    for (const Column& column : merged.table.columns)
      names.insert({column.name, std::string(base_of(column.name))});
    for (const Column& column : asked_) {
      if (names.insert(column.name).second) merged.table.columns.push_back(column);
    }
  }

 private:
  // A run that failed still has the rows from before it did.
  void add_run(const std::string& name, TrialResult run) {
    // The launches that were left out say why.
    if (run.outcome.failed() && run.outcome.signature.rule != kLaunchesMissed)
      problems_.push_back(describe_failure(Say::group_failed, name + " failed", run.outcome, rules_));
    for (const auto& problem : run.problems) problems_.push_back(say(Say::verbatim, name + problem));
    for (const Message& note : run.notes) add_once(collection_.notes, note);
    for (const auto& [reason, count] : run.census.value_or(Census{}).left_out)
      left_out_[reason] = std::max(left_out_[reason], count);
    if (!run.table.rows.empty()) tables_.push_back({name, std::move(run.table)});
  }

  const Target& target_;
  const RuleBase& rules_;
  Messages problems_;
  Collection& collection_;
  std::size_t groups_ = 0;
  std::vector<RunTable> tables_;
  std::vector<Column> asked_;
  std::map<LeftOut, std::uint64_t> left_out_;
};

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

void collect_groups(const Job& job, const std::optional<Report>& report, const CollectOptions& options,
                    const Tools& tools, Collection& collection) {
  Target target = job.target;
  if (const auto& program = backend_of(target).command_line; program && !program->has_table)
    throw UserError(
        fmt::format("{} gives no table of values. Use --profiler cupti or ncu.", backend_of(target).name));
  const auto profiler = open_profiler(target, tools);
  require_replay(options.replay, job, profiler->abilities());
  append(collection.notes, target.notes);
  CollectPlan plan = plan_collection(job, target, report, options, *profiler, tools.rules);
  prepare_native_folder(options.native_folder, target, collection);

  const Strings earlier_reports = ncu_reports_in(options.native_folder);
  const auto journal = open_journal(job, target, options);
  std::vector<GroupRuns> groups;
  for (Strings& metrics : plan.groups) groups.push_back({.metrics = std::move(metrics)});
  GroupRunner runner(job, options, *profiler, tools, *journal);
  runner.accept_warnings_for(plan.partial_sections);
  try {
    if (!groups.empty()) runner.run(groups);
  } catch (const Interrupted&) {
    collection.interrupted = true;
  } catch (const LauncherFailed& error) {
    plan.problems.push_back(say(Say::verbatim, error.what()));
  } catch (const UserError& error) {
    // A full disk does not cost the groups that are done.
    if (std::all_of(groups.begin(), groups.end(), [](const GroupRuns& group) { return group.runs.empty(); }))
      throw;
    plan.problems.push_back(say(Say::verbatim, error.what()));
  }

  const auto whole = static_cast<std::size_t>(
      std::count_if(groups.begin(), groups.end(), [](const GroupRuns& group) { return group.is_whole; }));
  collection.resumable = whole > 0 && whole < groups.size();
  if (job.journal.empty() && !collection.resumable) collection.spent_checkpoint = journal->path();
  if (!collection.interrupted)
    merge_new_reports(options.native_folder, earlier_reports, target, tools, collection);
  Joiner joiner(target, tools.rules, std::move(plan.problems), collection);
  for (GroupRuns& group : groups) joiner.add(std::move(group));
  joiner.finish();
}

}  // namespace

Collection collection_of(std::vector<TrialResult> runs, const Target& target, const RuleBase& rules) {
  Collection collection;
  Joiner joiner(target, rules, {}, collection);
  for (TrialResult& run : runs) {
    GroupRuns group{.is_whole = true};
    group.runs.push_back(std::move(run));
    joiner.add(std::move(group));
  }
  joiner.finish();
  return collection;
}

Collection collect(const Job& job, const std::optional<Report>& report, CollectOptions options,
                   const RuleBase& rules) {
  Runner runner(job.target.launcher, runs_elsewhere(job.target));
  if (report) options.seconds_for_a_run = seconds_for_a_run(*report, job.target);
  Collection collection;
  try {
    collect_groups(job, report, options, tools_for(job, rules, runner), collection);
  } catch (const Blocked& blocked) {
    collection.merged.problems.push_back(
        to_text(describe_failure(Say::group_failed, "nothing was collected", blocked.outcome, rules)));
  }
  return collection;
}

}  // namespace metric_bisect
