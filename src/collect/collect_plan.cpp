#include "collect/collect_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "process/interrupt.h"
#include "profilers/external.h"
#include "report/wording.h"
#include "tables/kernel_summary.h"

namespace metric_bisect {
namespace {

// Splits the groups until they work on the device. The user's program is run only where the build has no
// built-in kernel.
void check_against_device(Job job, const Target& device, const Abilities& abilities,
                          const CollectOptions& options, CollectPlan& plan) {
  job.task = Task::group;
  job.journal.clear();
  job.on_progress = nullptr;
  if (abilities.runs_builtin || job.target.program.empty()) {
    job.target.program.clear();
    job.target.typed_command.clear();
    if (!job.target.wrapper.empty()) job.target.profiler_path = device.profiler_path;
    job.target.wrapper.clear();
    job.target.selection = {};
    job.target.input_path.clear();
  }
  // With the device's own image, configuration gives the device's answers in a fraction of the time.
  if (abilities.configures && !device.availability.empty()) {
    job.target.needs_gpu = false;
    job.target.chip = device.chip;
    job.target.availability = device.availability;
  }
  Strings names;
  for (const Strings& group : plan.groups) append(names, group);
  job.metrics = spec_of_names(names);
  job.proposed_groups = std::exchange(plan.groups, {});

  const Report checked = options.find_groups(job);
  throw_if_interrupted();
  if (!checked.plan && !checked.findings.empty()) throw Blocked(outcome_of(checked.findings[0]));
  if (!checked.plan)
    return plan.problems.push_back(
        say("the plan could not be checked on this device: {}", to_text(checked.stop.value_or(Stop{}))));

  Strings lost = checked.plan->only_for_ncu;
  for (const Exclusion& excluded : checked.plan->excluded) lost.push_back(excluded.metric);
  if (!lost.empty())
    plan.problems.push_back(say("this device cannot collect {} of the plan: {}",
                                count_of(lost.size(), "metric"), abbreviate(lost, 3)));
  for (const Finding& finding : checked.findings) {
    for (const auto& [name, suggestion] : finding.nearest)
      plan.problems.push_back(say("{}", describe(name, suggestion)));
  }
  for (const PlanGroup& group : checked.plan->groups) plan.groups.push_back(group.metrics);
}

// A section is excluded if it lacks any of its metrics, yet it still gives all the others.
Strings partial_sections(const Report& report, const RuleBase& rules) {
  Strings sections;
  for (const Finding& finding : report.findings) {
    const auto* alone = finding.as<FailsAlone>();
    if (alone == nullptr || !rules.only_warns(finding.signature)) continue;
    for (const Item& item : items_for(report.target, alone->metrics)) {
      if (item.kind == ItemKind::section) sections.push_back(spelling_of(item));
    }
  }
  std::sort(sections.begin(), sections.end());
  return sections;
}

void name_what_is_excluded(const Plan& planned, const Target& target, CollectPlan& plan) {
  constexpr std::size_t kNamesShown = 8;
  Strings names = target.profiler == printed_backend({}).kind ? Strings{} : planned.only_for_ncu;
  for (const Exclusion& excluded : planned.excluded) {
    if (!contains(plan.partial_sections, excluded.metric)) names.push_back(excluded.metric);
  }
  if (!names.empty())
    plan.problems.push_back(say("the report's plan leaves out {}: {}. `metric-bisect report` says why",
                                count_of(names.size(), "metric"), abbreviate(names, kNamesShown)));
}

// A report may be someone else's, and a command would take such a name for one of its own options.
void refuse_options_as_names(const Strings& names) {
  for (const auto& name : names) {
    if (name.starts_with('-'))
      throw UserError(
          fmt::format("the report names '{}' as a metric, which looks like an option. Run diagnose here for "
                      "a plan of your own.",
                      printable(clip(name, 60))));
  }
}

// What the user's own command measures is wanted too, unless the report has dealt with it. Returns whether
// any was added.
bool add_typed_metrics(Profiler& profiler, const Target& target, const std::optional<Report>& report,
                       std::vector<Strings>& groups) {
  const ExternalProfiler* program = profiler.as_program();
  if (target.typed_command.empty() || groups.empty()) return false;
  const TypedCommand& command = program->typed();
  if (!command.has_any(program->grammar().named(Role::measures))) return false;
  Strings known = report ? report->metrics : Strings{};
  for (const Strings& group : groups) append(known, group);
  Strings names = resolve_names(profiler.metrics_of(command).names, profiler.catalog());
  std::erase_if(names, [&](const std::string& name) { return contains(known, name); });
  append(groups.front(), names);
  return !names.empty();
}

// The passes that the metrics take, or nothing if CUPTI cannot configure them for the device.
std::optional<int> passes_on_device(Strings metrics, const Target& device, Profiler& profiler) {
  if (!profiler.abilities().configures || device.availability.empty() || !device.launcher.empty())
    return std::nullopt;
  std::sort(metrics.begin(), metrics.end());
  const Outcome outcome =
      profiler.run({{.items = metric_items(metrics)}, {.timeout = Tools::kQuerySeconds}}).outcome;
  return outcome.succeeded() ? outcome.replay_passes : std::nullopt;
}

// The summary ranks kernels by their time, so that is collected wherever it costs no pass. Returns whether it
// was added.
bool add_time_if_free(int passes, const Target& device, Profiler& profiler, Strings& group) {
  if (contains(group, kTimeMetric)) return false;
  Strings more = group;
  more.emplace_back(kTimeMetric);
  if (passes_on_device(more, device, profiler) != passes) return false;
  group = more;
  return true;
}

// Adds the metric to the first group unless a group has it, and returns whether it did.
bool add_if_missing(const char* metric, const Catalog& catalog, std::vector<Strings>& groups) {
  const auto has_it = [&](const Strings& group) { return contains(group, metric); };
  if (groups.empty() || !catalog.knows(metric) || std::any_of(groups.begin(), groups.end(), has_it))
    return false;
  groups.front().emplace_back(metric);
  return true;
}

}  // namespace

CollectPlan plan_collection(const Job& job, const Target& device, const std::optional<Report>& report,
                            const CollectOptions& options, Profiler& profiler, const RuleBase& rules) {
  CollectPlan plan;
  bool is_verified = false;
  if (report) {
    if (!report->target.chip.empty() && !device.chip.empty() && report->target.chip != device.chip) {
      throw UserError(fmt::format(
          "the plan is for {}, and this device is {}. Run diagnose or group here for a plan that fits.",
          printable(report->target.chip), device.chip));
    }
    const Plan planned = report->plan.value_or(Plan{});
    for (const PlanGroup& group : planned.groups) plan.groups.push_back(group.metrics);
    if (job.target.profiler == printed_backend({}).kind) plan.groups = groups_for_ncu(planned);
    for (const Strings& group : plan.groups) refuse_options_as_names(group);
    is_verified = planned.verified == Verified::collection;
    plan.partial_sections = partial_sections(*report, rules);
    name_what_is_excluded(planned, job.target, plan);
  } else if (!options.groups.empty()) {
    for (const Strings& group : options.groups)
      plan.groups.push_back(resolve_names(group, profiler.catalog()));
  } else {
    plan.groups = {resolve_spec(job.metrics, profiler, rules)};
  }
  if (add_typed_metrics(profiler, device, report, plan.groups)) is_verified = false;
  if (options.needs_time && add_if_missing(kTimeMetric, profiler.catalog(), plan.groups)) is_verified = false;
  if (options.replay == Replay::rotate && add_if_missing(kWorkMetric, profiler.catalog(), plan.groups))
    is_verified = false;
  for (const Strings& group : plan.groups) profiler.check_list(group);

  // Most lists work as they are, and then need no search.
  constexpr std::size_t kLongestListToTry = 200;
  if (!report && options.groups.empty() && !job.max_passes && plan.groups[0].size() <= kLongestListToTry) {
    const std::optional<int> passes = passes_on_device(plan.groups[0], device, profiler);
    is_verified = passes.has_value();
    plan.passes = passes;
    // A journal knows a group by its metrics, so an added one would keep it from resuming.
    plan.has_unasked_time =
        passes && job.journal.empty() && add_time_if_free(*passes, device, profiler, plan.groups[0]);
  }
  const Abilities abilities = profiler.abilities();
  const bool can_be_checked = (abilities.runs_builtin || !report) && options.groups.empty();
  if (!is_verified && can_be_checked) {
    Job check = job;
    if (report && report->max_passes) check.max_passes = report->max_passes;
    for (const Strings& together : report ? report->keep_together : std::vector<Strings>{}) {
      const auto is_planned = [&](const Strings& group) { return contains(group, together.front()); };
      if (std::any_of(plan.groups.begin(), plan.groups.end(), is_planned))
        check.keep_together.push_back(spec_of_names(together));
    }
    check_against_device(check, device, abilities, options, plan);
  }
  if (!plan.partial_sections.empty()) plan.groups.push_back(plan.partial_sections);
  for (Strings& group : plan.groups) {
    std::sort(group.begin(), group.end());
    profiler.check_list(group);
  }
  return plan;
}

}  // namespace metric_bisect
