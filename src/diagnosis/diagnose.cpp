#include "diagnosis/diagnose.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/installation.h"
#include "diagnosis/check.h"
#include "diagnosis/findings.h"
#include "diagnosis/machine.h"
#include "diagnosis/stage_oracle.h"
#include "diagnosis/stages.h"
#include "diagnosis/versions.h"
#include "process/interrupt.h"
#include "rules/advice.h"

namespace metric_bisect {
namespace {

constexpr double kLeastQuerySeconds = 10;
constexpr double kUsualQuerySeconds = 120;

Strings requested_names(const Job& job, Profiler& profiler, bool& typed_is_exact) {
  MetricSpec usual{{{MetricSpec::Kind::all}}};
  if (job.metrics.items.empty() && !job.target.typed_command.empty()) {
    const TypedMetrics typed = profiler.typed_metrics();
    usual = spec_of_names(typed.names);
    typed_is_exact = typed.exact;
  }
  Strings names = resolve_spec(job.metrics.items.empty() ? usual : job.metrics, profiler);
  for (const MetricSpec& together : job.keep_together) {
    for (const auto& name : resolve_spec(together, profiler)) {
      if (!contains(names, name))
        throw UserError(fmt::format("--keep-together names {}, which is not in --metrics. Add it there.",
                                    printable(name)));
    }
  }
  profiler.check_list(names);
  return names;
}

// Sets the report's sorted list, and returns the user's order in it.
MetricList take_names(const Strings& names, Report& report) {
  report.metrics = names;
  std::sort(report.metrics.begin(), report.metrics.end());
  MetricList order;
  for (const auto& name : names) {
    order.push_back(static_cast<Metric>(std::lower_bound(report.metrics.begin(), report.metrics.end(), name) -
                                        report.metrics.begin()));
  }
  return order;
}

void find_cause(Prober& prober, const RuleBase& rules, const MetricList& order, bool typed_is_exact) {
  Report& report = prober.report();
  const std::optional<Solution> configured = settle_configuration(prober, rules, order);
  // What is proved so far stays in the report, whatever stops the rest.
  if (configured) report.findings = findings_of(*configured, rules, prober.profiler().catalog(), report);
  const Controls controls = run_controls(prober, rules, last_stage(report.target, prober.profiler()));
  if (!controls.findings.empty()) {
    report.findings.insert(report.findings.begin(), controls.findings.begin(), controls.findings.end());
    if (report.unfinished.empty()) report.unfinished = controls.unfinished;
    // The user will mend the machine and run this again.
    if (report.findings[0].category != Category::replay) prober.distrust_recent_failures();
    return;
  }
  search_stages(prober, rules, controls, order, typed_is_exact, configured);
  if (report.findings.empty() && report.unfinished.empty() && controls.typed && controls.typed->failed()) {
    report.findings.push_back(finding_for(rules, report, *controls.typed));
    report.notes.emplace_back(
        "Your command fails, but the metrics listed here pass together. The plan avoids whatever else it "
        "asks for.");
  }
}

void blame_changed_machine(const MachineChanged& change, Prober& prober, const RuleBase& rules) {
  Report& report = prober.report();
  prober.distrust_recent_failures();
  report.findings = {finding_for(rules, report, change.outcome)};
  report.notes.emplace_back(
      "A control that passed at the start failed when it was repeated, so no metric is blamed.");
  if (!names_a_cause_besides_metrics(change.outcome.category)) {
    report.findings[0].category =
        names_a_cause(change.outcome.category) ? Category::unknown : change.outcome.category;
    report.unfinished = "the machine or the command changed during the search";
  }
}

void probe_target(const Job& job, const Tools& tools, const ProfilerOpener& open, Diagnosis& diagnosis) {
  Report& report = diagnosis.report;
  const auto profiler = open(report.target, tools);
  bool typed_is_exact = false;
  const MetricList order = take_names(requested_names(job, *profiler, typed_is_exact), report);
  Journal journal(job.journal, identity_of(report.target));
  Prober prober(job, *profiler, journal, report);
  try {
    if (job.command == "check") {
      check(prober, tools.rules);
    } else {
      find_cause(prober, tools.rules, order, typed_is_exact);
    }
  } catch (const SearchStopped& stop) {
    report.unfinished = stop.what();
  } catch (const MachineChanged& change) {
    blame_changed_machine(change, prober, tools.rules);
  }
  if (report.unfinished == Interrupted().what()) diagnosis.unsaved_journal = journal.text();
}

Finding finding_for_block(const Blocked& blocked, const RuleBase& rules, const Report& report) {
  Finding finding = finding_for(rules, report, blocked.outcome);
  // Advice for this very chip or build replaces the rule's general advice.
  if (!blocked.fixes.empty() &&
      (rules.find(finding.signature.rule) == nullptr || finding.category == Category::unsupported_gpu))
    finding.fixes.clear();
  append(finding.fixes, blocked.fixes);
  return finding;
}

template <class List>
Strings list_or_refuse(const RuleBase& rules, List list) {
  try {
    return list();
  } catch (const Blocked& blocked) {
    const Finding finding = finding_for_block(blocked, rules, {.machine = describe_machine()});
    throw UserError(fmt::format("cannot list ({}): {}\n{}\n{}", name_of(finding.category), finding.message,
                                finding.cause, join(finding.fixes, "\n")));
  }
}

}  // namespace

Tools tools_for(const Job& job, const RuleBase& rules, Runner& runner) {
  return {rules, runner, std::max(job.timeout.value_or(kUsualQuerySeconds), kLeastQuerySeconds)};
}

Diagnosis diagnose(const Job& job, const RuleBase& rules, const ProfilerOpener& open) {
  const auto start = Clock::now();
  Diagnosis diagnosis{.report = {.command = job.command,
                                 .invocation = job.invocation,
                                 .tool_version = std::string(product_version()),
                                 .target = job.target,
                                 .machine = describe_machine(),
                                 .max_passes = job.max_passes}};
  Report& report = diagnosis.report;
  Runner runner(job.target.launcher);
  const Tools tools = tools_for(job, rules, runner);
  KernelLog kernel_log;
  try {
    try {
      probe_target(job, tools, open, diagnosis);
    } catch (const Blocked& blocked) {
      report.findings = {finding_for_block(blocked, rules, report)};
    }
    if (report.unfinished.empty()) try_other_versions(job, tools, report);
  } catch (const Interrupted& stop) {
    report.unfinished = stop.what();
  } catch (const LauncherFailed& stop) {
    report.unfinished = stop.what();
  }
  if (!report.findings.empty() && report.target.needs_gpu && !concerns_metrics(report.findings[0].category)) {
    report.findings[0].kernel_log = kernel_log.new_gpu_lines();
  }
  report.verdict = report.findings.empty() ? kOk : name_of(report.findings[0].category);
  if (!report.unfinished.empty()) report.verdict = kInconclusive;
  report.seconds = seconds_since(start);
  return diagnosis;
}

Strings list_metrics(const Job& job, const RuleBase& rules) {
  return list_or_refuse(rules, [&] {
    Runner runner(job.target.launcher);
    Target target = job.target;
    const auto profiler = open_profiler(target, tools_for(job, rules, runner));
    bool unused = false;
    Strings names = requested_names(job, *profiler, unused);
    const Catalog& catalog = profiler->catalog();
    for (const auto& item : job.metrics.items) {
      const std::string name = catalog.resolve(item.text);
      if (item.kind != MetricSpec::Kind::name || catalog.empty() || catalog.knows(name) ||
          contains(name, ":"))
        continue;
      const std::string successor = rules.successor_of(name);
      throw UserError(fmt::format("{} has no metric '{}'. Did you mean {}?", title_of(target),
                                  printable(name),
                                  successor.empty() ? catalog.nearest_name(name) : successor));
    }
    return names;
  });
}

Strings list_known_chips(const Job& job, const RuleBase& rules) {
  return list_or_refuse(rules, [&] {
    Runner runner(job.target.launcher);
    return list_chips(job.target, tools_for(job, rules, runner));
  });
}

}  // namespace metric_bisect
