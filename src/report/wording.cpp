#include "report/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "model/metric_name.h"
#include "model/profiler_options.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kGroupsShown = 8;
constexpr std::size_t kNamesShown = 4;
constexpr std::size_t kLongNamesShown = 2;
constexpr std::size_t kLargestSetShown = 8;
constexpr std::size_t kKernelLinesShown = 3;

std::string noun_for(const Strings& names) {
  return !names.empty() && names_of_kind(names, "section:").size() == names.size() ? "section" : "metric";
}

std::string these(const Report& report) {
  const std::string noun = noun_for(report.metrics);
  return report.metrics.size() == 1 ? "this " + noun : "these " + count_of(report.metrics.size(), noun);
}

std::size_t passed_probes(const Report& report) {
  return static_cast<std::size_t>(std::count_if(report.probes.begin(), report.probes.end(),
                                                [](const auto& probe) { return probe.outcome.passed(); }));
}

std::string describe_set(const Strings& names) {
  return names.size() <= kLargestSetShown ? join(names, " + ") : abbreviate(names, kNamesShown);
}

void add_versions(const std::vector<VersionTrial>& trials, Strings& lines) {
  for (const VersionTrial& trial : trials) {
    const std::string how =
        trial.outcome.failed()
            ? fmt::format("{} ({})", trial.outcome.category == Category::crash ? "crashes" : "fails",
                          describe(trial.outcome.signature))
            : "passes";
    lines.push_back(fmt::format("With {} it {}", trial.version.empty() ? trial.path : trial.version,
                                trial.outcome.status == Status::cannot_tell ? "cannot tell" : how));
  }
}

Passage describe_finding(const Finding& finding, bool with_fixes) {
  Passage passage{.label = std::string(name_of(finding.category))};
  if (finding.category == Category::metric_conflict)
    passage.label = finding.capacity == 0 ? "Conflict" : "Too many";
  if (!finding.metrics.empty()) passage.label = "Fails alone";
  Strings& lines = passage.lines;
  const bool names_metrics =
      !finding.metrics.empty() || (!finding.minimal_set.empty() && finding.capacity == 0);
  if (finding.metrics.size() > kNamesShown) {
    lines.push_back(
        fmt::format("{}, such as {}", count_of(finding.metrics.size(), "metric"), finding.metrics.front()));
  } else if (names_metrics) {
    lines.push_back(finding.metrics.empty() ? describe_set(finding.minimal_set)
                                            : join(finding.metrics, ", "));
  } else {
    lines.push_back(finding.cause);
  }
  if (finding.metrics.size() > kNamesShown && !unit_of(finding.metrics.front()).empty())
    lines.push_back("Units: " + describe_contents(finding.metrics));
  lines.push_back(finding.message.empty() ? describe(finding.signature) : finding.message);
  if (names_metrics) lines.push_back(finding.cause);
  if (!finding.also.empty())
    lines.push_back(fmt::format("{} of this kind, such as {}", count_of(finding.also.size(), "more set"),
                                describe_set(finding.also.front())));
  if (finding.failed_runs < finding.runs)
    lines.push_back(fmt::format("It failed in {} of {} runs.", finding.failed_runs, finding.runs));
  for (const auto& [name, nearest_name] : finding.nearest)
    lines.push_back(fmt::format("There is no {}. Did you mean {}?", name, nearest_name));
  if (!finding.kernel.empty()) lines.push_back("Kernel: " + finding.kernel);
  for (std::size_t i = 0; i < std::min(finding.kernel_log.size(), kKernelLinesShown); ++i)
    lines.push_back("Kernel log: " + finding.kernel_log[i]);
  add_versions(finding.versions, lines);
  for (const auto& fix : with_fixes ? finding.fixes : Strings{}) lines.push_back("Next: " + fix);
  return passage;
}

std::string describe_runs(const Report& report, const Plan& plan) {
  std::size_t collected = 0;
  for (const PlanGroup& group : plan.groups) collected += group.metrics.size();
  const std::size_t runs = plan.groups.size();
  std::string proof = runs == 1 ? "verified" : (runs == 2 ? "both verified" : "all verified");
  if (runs > 1 && plan.lower_bound == runs)
    proof += runs == 2 ? "; 1 run is impossible" : "; fewer is impossible";
  if (plan.lower_bound > 1 && plan.lower_bound < runs)
    proof += fmt::format("; at least {} are needed", plan.lower_bound);
  const std::string what =
      collected == report.metrics.size() ? "everything" : "the other " + with_commas(collected);
  return fmt::format("{} collect{} {} ({})", count_of(runs, "run"), runs == 1 ? "s" : "", what, proof);
}

Passage describe_plan(const Report& report, const Plan& plan, const std::string& path) {
  Passage passage{report.findings.empty() ? "Groups" : "Workaround", {describe_runs(report, plan)}};
  for (std::size_t i = 0; i < std::min(plan.groups.size(), kGroupsShown); ++i) {
    const PlanGroup& group = plan.groups[i];
    const std::string passes = group.passes ? count_of(static_cast<std::size_t>(*group.passes), "pass") : "";
    passage.lines.push_back(fmt::format("  run {}  {:>13}  {:>{}}  {}", i + 1,
                                        count_of(group.metrics.size(), noun_for(group.metrics)), passes,
                                        passes.empty() ? 0 : 10, describe_contents(group.metrics)));
  }
  if (plan.groups.size() > kGroupsShown)
    passage.lines.push_back(fmt::format("  and {} more", plan.groups.size() - kGroupsShown));
  const Target& target = report.target;
  if (path.empty()) {
    passage.lines.emplace_back("--format list prints every name; --out FILE saves the plan for collect.");
  } else if (target.profiler == "command") {
    passage.lines.push_back(fmt::format("metric-bisect report {} --format list", shell_quote(path)));
  } else {
    const Strings& program = target.typed_command.empty() ? target.program : target.typed_command;
    passage.lines.push_back(fmt::format("metric-bisect collect {} --out data.csv -- {}", shell_quote(path),
                                        program.empty() ? "./app" : clip(shell_join(program), 200)));
  }
  return passage;
}

void add_exclusions(const Plan& plan, std::vector<Passage>& all) {
  for (const auto& [reason, words] :
       {std::pair{kTooManyPasses, "Alone, each needs more passes than the limit."},
        {"keep-together", "They cannot be collected with the metrics that they must stay with."}}) {
    Strings names;
    for (const Exclusion& excluded : plan.excluded) {
      if (excluded.reason == reason) names.push_back(excluded.metric);
    }
    if (!names.empty())
      all.push_back({"Left out", {abbreviate(names, kNamesShown), fmt::format("{} ({})", words, reason)}});
  }
}

}  // namespace

std::string describe(const Signature& signature) {
  return std::string(trim(signature.rule + " " + signature.code));
}

std::string describe(const Outcome& outcome) {
  if (outcome.failed()) return fmt::format("fail ({})", describe(outcome.signature));
  return outcome.passed() ? "pass" : "cannot tell";
}

std::string describe_contents(const Strings& metrics) {
  Strings units = units_by_size(metrics);
  std::erase(units, "");
  if (units.empty() || metrics.size() == 1) return abbreviate(metrics, kLongNamesShown);
  return units.size() <= kNamesShown + 1 ? join(units, ", ") : abbreviate(units, kNamesShown) + " units";
}

std::string headline(const Report& report) {
  std::string answer;
  if (report.verdict == kInconclusive) {
    answer = "inconclusive: " + report.unfinished;
  } else if (report.findings.empty()) {
    const bool one_run = !report.plan || (report.plan->groups.size() == 1 && report.plan->excluded.empty());
    answer =
        one_run ? fmt::format("ok: {} can be collected in one run ({} of {} passed)", these(report),
                              passed_probes(report), count_of(report.probes.size(), "run"))
                : fmt::format("{} for {}", count_of(report.plan->groups.size(), "safe group"), these(report));
  } else if (report.findings[0].category == Category::metric_conflict) {
    answer = these(report) + " cannot be collected in one run";
  } else if (!report.findings[0].metrics.empty() && report.metrics.size() > 1) {
    std::size_t bad = 0;
    for (const Finding& finding : report.findings) bad += finding.metrics.size();
    answer = fmt::format("{}{} of {} cannot be collected", report.plan ? "" : "at least ", with_commas(bad),
                         these(report));
  } else {
    answer = fmt::format("{} ({})", meaning_of(report.findings[0].category), report.verdict);
  }
  return fmt::format("{}: {}.", title_of(report.target), answer);
}

std::vector<Passage> passages(const Report& report, const std::string& path) {
  std::vector<Passage> all;
  for (const Finding& finding : report.findings) {
    // These are told below, with what else the plan leaves out.
    if (report.plan && !finding.metrics.empty() && finding.signature.rule == kTooManyPasses) continue;
    // The plan is the fix for what is wrong with metrics.
    all.push_back(describe_finding(finding, !report.plan || !concerns_metrics(finding.category)));
  }
  if (!report.smallest_failure.empty() && report.findings.empty()) {
    all.push_back({"So far",
                   {fmt::format("The smallest set that failed has {}: {}",
                                count_of(report.smallest_failure.size(), "metric"),
                                describe_set(report.smallest_failure)),
                    "It is not proved minimal."}});
  }
  if (report.plan) add_exclusions(*report.plan, all);
  if (report.plan && !report.plan->groups.empty() && report.command != "check")
    all.push_back(describe_plan(report, *report.plan, path));
  if (!report.versions.empty()) add_versions(report.versions, all.emplace_back(Passage{"Versions"}).lines);
  for (const auto& note : report.notes) all.push_back({"Note", {note}});
  return all;
}

std::string footer(const Report& report) {
  std::string text = fmt::format("{}, {:.{}f} s.", count_of(report.probes.size(), "probe"), report.seconds,
                                 report.seconds < 10 ? 1 : 0);
  if (report.resumed_probes > 0)
    text += fmt::format(" {} came from the journal.", with_commas(report.resumed_probes));
  if (!report.target.needs_gpu && !report.probes.empty())
    text += " Checked without a GPU: configuration only.";
  if (report.plan && report.plan->verified == "collection" && report.target.profiler != "command") {
    text += report.target.program.empty() ? " Each group collected values from the built-in kernel."
                                          : " Each group collected values from your program.";
  }
  if (report.coverage) {
    text +=
        fmt::format(" The probes profiled {} of the program's {}.", with_commas(report.coverage->profiled),
                    count_of(report.coverage->launches, "launch"));
  }
  return text;
}

std::vector<Strings> control_rows(const Report& report) {
  std::vector<Strings> rows;
  bool telling = !report.target.program.empty();
  for (const ProbeRecord& probe : report.probes) {
    if (probe.control.empty() || (probe.control == "repeated control" && probe.outcome.passed())) continue;
    rows.push_back({probe.control, describe(probe.outcome), fmt::format("{:.1f} s", probe.seconds)});
    telling = telling || !probe.outcome.passed();
  }
  return telling ? rows : std::vector<Strings>{};
}

std::vector<Strings> fact_rows(const Report& report) {
  const Target& target = report.target;
  std::vector<Strings> rows{
      {"command", clip(shell_join(report.invocation), 600)},
      {"metric-bisect", report.tool_version},
      {"GPU", target.gpu},
      {"chip", target.chip},
      {target.profiler, std::string(trim(target.profiler_version + " " + target.profiler_path))},
      {"nvperf", target.nvperf_path},
      {"availability image",
       target.availability.empty() ? "" : count_of(target.availability.size(), "byte")}};
  for (const auto& [name, value] : report.machine) rows.push_back({name, value});
  std::erase_if(rows, [](const Strings& row) { return row[1].empty(); });
  return rows;
}

}  // namespace metric_bisect
