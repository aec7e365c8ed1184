#include "diagnosis/collect.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "diagnosis/diagnose.h"
#include "diagnosis/machine.h"
#include "diagnosis/stages.h"
#include "model/profiler_options.h"
#include "process/interrupt.h"
#include "process/parallel.h"
#include "rules/advice.h"

namespace metric_bisect {
namespace {

// A whole run of a program under many passes may take hours, and there is no control to go by.
constexpr double kUsualTimeoutSeconds = 24 * 3600;

std::string describe(const Finding& finding) {
  return fmt::format("{} ({}). {}", finding.message, name_of(finding.category), join(finding.fixes, " "));
}

// A device may lack what its chip has. The check runs the built-in kernel, never the program.
std::vector<Strings> check_against_device(Job job, const std::vector<Strings>& groups, const Report& planned,
                                          const RuleBase& rules, Collection& collection) {
  job.command = "group";
  job.journal.clear();
  job.target.program.clear();
  job.target.typed_command.clear();
  job.max_passes = planned.max_passes;
  job.proposed_groups = groups;
  Strings names;
  for (const Strings& group : groups) append(names, group);
  job.metrics = spec_of_names(names);
  const Report checked = diagnose(job, rules).report;
  throw_if_interrupted();
  if (!checked.plan) {
    collection.merged.problems.push_back(
        "the plan could not be checked on this device: " +
        (checked.findings.empty() ? checked.unfinished : describe(checked.findings[0])));
    return {};
  }
  Strings lost;
  for (const Exclusion& excluded : checked.plan->excluded) lost.push_back(excluded.metric);
  if (!lost.empty())
    collection.merged.problems.push_back(fmt::format("this device cannot collect {} of the plan: {}",
                                                     count_of(lost.size(), "metric"), abbreviate(lost, 3)));
  std::vector<Strings> verified;
  for (const PlanGroup& group : checked.plan->groups) verified.push_back(group.metrics);
  return verified;
}

std::unique_ptr<Journal> open_journal(const Job& job, const Target& target, const CollectOptions& options) {
  Journal::Identity identity = identity_of(target);
  if (!job.journal.empty()) return std::make_unique<Journal>(job.journal, identity);
  // The name holds the identity, so another program's leftovers are never mixed in.
  std::string all = options.native_folder;
  for (const auto& part : identity) all += part.second;
  return std::make_unique<Journal>(
      fmt::format("{}.{}.journal", options.checkpoint, fingerprint(all).substr(0, 8)), identity);
}

bool only_warns(const RuleBase& rules, const Signature& signature) {
  const Rule* rule = rules.find(signature.rule);
  return rule != nullptr && rule->rank == Rank::warning;
}

// A section is excluded if it lacks any of its metrics, yet it still gives all the others.
Strings partial_sections(const Report& report, const RuleBase& rules) {
  Strings sections;
  for (const Finding& finding : report.findings) {
    for (const auto& name : names_of_kind(finding.metrics, "section:")) {
      if (only_warns(rules, finding.signature)) sections.push_back("section:" + name);
    }
  }
  std::sort(sections.begin(), sections.end());
  return sections;
}

class Collector {
 public:
  Collector(const Job& job, Profiler& profiler, Journal& journal, const CollectOptions& options,
            const RuleBase& rules, Strings partial)
      : job_(job),
        profiler_(profiler),
        journal_(journal),
        options_(options),
        rules_(rules),
        stage_(last_stage(job.target, profiler)),
        partial_(std::move(partial)) {}

  std::vector<std::optional<TrialResult>> run(const std::vector<Strings>& groups, Collection& collection) {
    std::vector<std::optional<TrialResult>> results(groups.size());
    try {
      run_side_by_side(groups.size(), width_of(job_, stage_), [&](std::size_t index, std::size_t slot) {
        results[index] = run_group(groups[index], index, slot);
      });
    } catch (const Interrupted&) {
      collection.interrupted = true;
    } catch (const LauncherFailed& error) {
      collection.merged.problems.emplace_back(error.what());
    }
    return results;
  }

 private:
  TrialResult run_group(const Strings& metrics, std::size_t index, std::size_t slot) {
    const std::string key = "collect/" + fingerprint(join(metrics, "\n"));
    if (auto finished = journal_.find(key)) return *finished;
    if (job_.on_progress) job_.on_progress({index, fmt::format("group {}", index + 1), metrics.size()});
    Trial trial{.stage = stage_,
                .metrics = metrics,
                .keep_table = true,
                .slot = slot,
                .timeout = job_.timeout.value_or(kUsualTimeoutSeconds)};
    if (!options_.native_folder.empty()) {
      trial.native_path = fresh_path(fmt::format("{}/group-{}", options_.native_folder, index + 1),
                                     profiler_.abilities().native_extension);
    }
    TrialResult result;
    retry_launch([&] { result = profiler_.run(trial); });
    result.command.clear();
    if (metrics == partial_ && only_warns(rules_, result.outcome.signature)) {
      result.notes.push_back(
          fmt::format("Group {} has what the device can give of {}.", index + 1, join(metrics, ", ")));
      result.outcome = {};
    }
    if (result.outcome.passed()) journal_.add(key, result);
    return result;
  }

  const Job& job_;
  Profiler& profiler_;
  Journal& journal_;
  const CollectOptions& options_;
  const RuleBase& rules_;
  Stage stage_;
  Strings partial_;
};

void prepare_native_folder(const std::string& folder, const std::string& extension, Collection& collection) {
  if (folder.empty()) return;
  make_folders(folder, "--native");
  collection.notes.push_back(
      fmt::format("Each group's {} file is in {}. Open one with {}.", extension, folder,
                  extension == ".ncu-rep" ? "`ncu-ui FILE` or `ncu --import FILE`"
                                          : "`nvvp FILE` or `nvprof --import-profile FILE`"));
}

void join_results(const std::vector<Strings>& groups, std::vector<std::optional<TrialResult>> results,
                  const RuleBase& rules, Collection& collection) {
  std::vector<RunTable> runs;
  std::vector<Column> lost;
  Strings problems = collection.merged.problems;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const std::string name = fmt::format("group {}", i + 1);
    const TrialResult result =
        std::move(results[i]).value_or(TrialResult{.outcome = {.status = Status::cannot_tell}});
    // A run that lacks only some values still has the others.
    if (result.outcome.passed() || result.outcome.shows({"no-value"})) {
      runs.push_back({name, result.table});
    } else {
      for (const auto& metric : plain_names(groups[i])) lost.push_back({.name = metric, .run = name});
    }
    if (result.outcome.failed())
      problems.push_back(fmt::format("{} failed: {}", name,
                                     describe(explain_outcome(rules, result.outcome, detect_platform()))));
    if (result.outcome.status == Status::cannot_tell) problems.push_back(name + " was not collected");
    for (const auto& note : result.notes) {
      if (!contains(collection.notes, note)) collection.notes.push_back(note);
    }
  }
  collection.merged = merge(runs);
  collection.merged.problems = problems;
  std::vector<Column>& columns = collection.merged.table.columns;
  for (const Column& column : lost) {
    if (std::none_of(columns.begin(), columns.end(),
                     [&](const Column& other) { return other.name == column.name; }))
      columns.push_back(column);
  }
}

void collect_groups(const Job& job, const Report& report, const CollectOptions& options, const Tools& tools,
                    Collection& collection) {
  Target target = job.target;
  const auto profiler = open_profiler(target, tools);
  if (!report.target.chip.empty() && !target.chip.empty() && report.target.chip != target.chip) {
    throw UserError(fmt::format(
        "the plan is for {}, and this device is {}. Run diagnose or group here for a plan that fits.",
        printable(report.target.chip), target.chip));
  }
  const Plan plan = report.plan.value_or(Plan{});
  std::vector<Strings> groups;
  for (const PlanGroup& group : plan.groups) groups.push_back(group.metrics);
  if (plan.verified != "collection" && profiler->abilities().runs_builtin)
    groups = check_against_device(job, groups, report, tools.rules, collection);
  const Strings partial = partial_sections(report, tools.rules);
  if (!partial.empty()) groups.push_back(partial);
  for (Strings& group : groups) {
    std::sort(group.begin(), group.end());
    profiler->check_list(group);
  }

  prepare_native_folder(options.native_folder, profiler->abilities().native_extension, collection);
  const auto journal = open_journal(job, target, options);
  auto results = Collector(job, *profiler, *journal, options, tools.rules, partial).run(groups, collection);
  const auto passed = static_cast<std::size_t>(std::count_if(
      results.begin(), results.end(), [](const auto& result) { return result && result->outcome.passed(); }));
  collection.resumable = passed > 0 && passed < groups.size();
  if (job.journal.empty() && !collection.resumable) collection.spent_checkpoint = journal->path();
  join_results(groups, std::move(results), tools.rules, collection);
}

}  // namespace

Collection collect(const Job& job, const Report& report, const CollectOptions& options,
                   const RuleBase& rules) {
  Runner runner(job.target.launcher);
  Collection collection;
  try {
    collect_groups(job, report, options, tools_for(job, rules, runner), collection);
  } catch (const Blocked& blocked) {
    collection.merged.problems.push_back(
        "nothing was collected: " + describe(explain_outcome(rules, blocked.outcome, detect_platform())));
  }
  return collection;
}

}  // namespace metric_bisect
