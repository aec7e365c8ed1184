#include "report/wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/metric_name.h"
#include "profilers/backend.h"
#include "report/next_steps.h"
#include "report/remedy_wording.h"
#include "report/review_text.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kGroupsShown = 8;
constexpr std::size_t kNamesShown = 4;
constexpr std::size_t kLongNamesShown = 2;
constexpr std::size_t kLargestSetShown = 8;
constexpr std::size_t kKernelLinesShown = 3;

std::string noun_for(const Strings& names, const Target& target) {
  const auto is_section = [&](const auto& name) {
    return parse_item(name, backend_of(target).item_kinds).kind == ItemKind::section;
  };
  if (!command_line_of(printed_backend(target)).has_table) return "trace";
  return !names.empty() && std::all_of(names.begin(), names.end(), is_section) ? "section" : "metric";
}

std::string these(const Report& report) {
  const std::string noun = noun_for(report.metrics, report.target);
  return report.metrics.size() == 1 ? "this " + noun : "these " + count_of(report.metrics.size(), noun);
}

// A misspelt name and its correction are then both in the report's list, and are one metric of the user's.
bool lists_corrections(const Report& report) {
  const std::string typed = join(report.target.typed_command, " ");
  Strings added = report.metrics;
  std::erase_if(added, [&](const std::string& name) { return contains(typed, name); });
  if (added.empty()) return false;
  for (const Finding& finding : report.findings) {
    for (const auto& [name, meant] : finding.nearest) std::erase(added, meant.text);
  }
  return added.empty();
}

std::size_t passed_probes(const Report& report) {
  return static_cast<std::size_t>(std::count_if(report.probes.begin(), report.probes.end(),
                                                [](const auto& probe) { return probe.outcome.succeeded(); }));
}

std::string describe_set(const Strings& names) {
  return names.size() <= kLargestSetShown ? join(names, " + ") : abbreviate(names, kNamesShown);
}

std::string how_it_ends(const Outcome& outcome) {
  if (!outcome.failed()) return outcome.succeeded() ? "passes" : "cannot tell";
  return fmt::format("{} ({})", outcome.category == Category::crash ? "crashes" : "fails",
                     describe(outcome.signature));
}

void add_versions(const std::vector<VersionTrial>& trials, Passage& passage) {
  for (const VersionTrial& trial : trials) {
    passage.add(fmt::format("With {} it {}", trial.version.empty() ? trial.path : trial.version,
                            how_it_ends(trial.outcome)));
  }
}

// The label and the lines that name the metrics. There are no lines for a finding that names none.
Passage subject_of(const Finding& finding) {
  Passage passage{.label = finding.category == Category::metric_conflict
                               ? "Conflict"
                               : std::string(name_of(finding.category))};
  if (finding.as<CapacityLimit>() != nullptr) passage.label = "Too many";
  if (!concerns_metrics(finding.category) || finding.as<BadOptions>() != nullptr) passage.label = "Cause";
  if (const auto* conflict = finding.as<Conflict>(); conflict != nullptr && !conflict->minimal_set.empty())
    passage.add(describe_set(conflict->minimal_set));
  if (const auto* untold = finding.as<CannotTell>())
    passage = {"Cannot tell", {{abbreviate(untold->metrics, kNamesShown)}}};
  if (const auto* alone = finding.as<FailsAlone>()) {
    const Strings& metrics = alone->metrics;
    if (metrics.size() <= kNamesShown) return {"Fails alone", {{join(metrics, ", ")}}};
    passage = {"Fails alone",
               {{fmt::format("{}, such as {}", count_of(metrics.size(), "metric"), metrics.front())}}};
    if (!unit_of(metrics.front()).empty()) passage.add("Units: " + describe_contents(metrics));
  }
  return passage;
}

void add_rates(const Finding& finding, Passage& passage) {
  const RunCount own = finding.own_runs;
  const RunCount good = finding.background;
  if (own.runs > 0 && good.failures > 0) {
    passage.add(fmt::format("It failed in {} of {} runs, and sets that are known to be good in {} of {}.",
                            own.failures, own.runs, good.failures, good.runs));
  } else if (own.failures < own.runs) {
    passage.add(fmt::format("It failed in {} of {} runs.", own.failures, own.runs));
  }
}

Passage describe_finding(const Finding& finding, bool with_fixes, bool with_suggestions) {
  Passage passage = subject_of(finding);
  const bool names_metrics = !passage.lines.empty();
  if (!names_metrics) passage.add(as_paragraph(finding.cause));
  if (finding.as<CannotTell>() == nullptr && finding.as<MissedKernels>() == nullptr)
    passage.add(finding.message.empty() ? describe(finding.signature) : finding.message);
  if (names_metrics) passage.add(as_paragraph(finding.cause));
  if (const std::vector<Strings> sets = minimal_sets_of(finding); sets.size() > 1)
    passage.add(fmt::format("{} of this kind, such as {}", count_of(sets.size() - 1, "more set"),
                            describe_set(sets[1])));
  add_rates(finding, passage);
  for (const auto& [name, suggestion] : finding.nearest) {
    if (with_suggestions) passage.add(describe(name, suggestion));
  }
  for (std::size_t i = 0; i < std::min(finding.kernel_log.size(), kKernelLinesShown); ++i)
    passage.add("Kernel log: " + finding.kernel_log[i]);
  add_versions(finding.versions, passage);
  if (with_fixes) passage.add("Next: ", finding.fixes);
  passage.evidence = finding.evidence;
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

Line next_step(const Target& target, const Plan& plan, const std::string& path) {
  if (path.empty()) return {"--format list prints every name; --out FILE saves the plan for collect."};
  if (backend_of(target).is_users_command)
    return {fmt::format("metric-bisect report {} --format list", shell_quote(path)), Line::Style::command};
  return {fmt::format("metric-bisect collect {} {}", shell_quote(path), shell_join(plan.collect_arguments)),
          Line::Style::command};
}

Passage describe_plan(const Report& report, const Plan& plan, const std::string& path) {
  Passage passage{report.findings.empty() ? "Groups" : "Workaround", {{describe_runs(report, plan)}}};
  // A last group takes no more room than a line that says that there is one more.
  const std::size_t shown = plan.groups.size() <= kGroupsShown + 1 ? plan.groups.size() : kGroupsShown;
  for (std::size_t i = 0; i < shown; ++i) {
    const PlanGroup& group = plan.groups[i];
    const std::string size = count_of(group.metrics.size(), noun_for(group.metrics, report.target));
    const std::string passes =
        group.replay_passes
            ? fmt::format("{:>10}", count_of(static_cast<std::size_t>(*group.replay_passes), "pass"))
            : "";
    passage.add(
        fmt::format("  run {}  {:>13}  {}  {}", i + 1, size, passes, describe_contents(group.metrics)),
        Line::Style::row);
  }
  passage.lines.push_back(next_step(report.target, plan, path));
  if (plan.groups.size() > shown)
    passage.add(fmt::format("  and {} more", plan.groups.size() - shown), Line::Style::row);
  passage.is_plan = true;
  return passage;
}

void add_exclusions(const Plan& plan, std::vector<Passage>& all) {
  for (const ExclusionReason reason : {ExclusionReason::too_many_passes, ExclusionReason::keep_together}) {
    Strings names;
    for (const Exclusion& excluded : plan.excluded) {
      if (excluded.reason == reason) names.push_back(excluded.metric);
    }
    if (!names.empty())
      all.push_back({"Left out",
                     {{abbreviate(names, kNamesShown)},
                      {fmt::format("{} ({})", describe(reason), kExclusionNames.of(reason))}}});
  }
}

// The other passages say what fails, so these are only the remarks that add to them.
void add_remarks(const Review& review, std::vector<Passage>& all) {
  Passage passage{"Names"};
  std::size_t count = 0;
  for (const Remark& remark : review.remarks) {
    const bool adds = remark.substitute || remark.is_warning() || remark.kind <= RemarkKind::not_sampled;
    if (adds && ++count <= kGroupsShown)
      passage.add(fmt::format("{}: {}", remark.listed_as, describe(remark)));
  }
  if (count > kGroupsShown)
    passage.add(fmt::format("--json has {} more.", with_commas(count - kGroupsShown)));
  if (count > 0) all.push_back(passage);
}

std::string answer_in_a_sentence(const Report& report) {
  if (report.verdict.is_inconclusive())
    return "inconclusive: " + to_text(report.stop.value_or(Stop{StopReason::stored}));
  if (report.findings.empty() && !report.calls.empty())
    return "ok: each profiler call that the script made ended well, and shows no fault";
  if (report.findings.empty() && backend_of(report.target).is_framework)
    return "ok: it sees kernels here, and your script ran with no sign of a failure";
  if (report.findings.empty()) {
    const bool one_run = !report.plan || (report.plan->groups.size() == 1 && report.plan->excluded.empty());
    if (one_run && !report.target.typed_command.empty() && report.remedies.empty() &&
        report.task == Task::diagnose)
      return "ok: your command works";
    if (!one_run)
      return fmt::format("{} for {}", count_of(report.plan->groups.size(), "safe group"), these(report));
    return fmt::format("ok: {} can be collected in one run ({} of {} passed)", these(report),
                       passed_probes(report), count_of(report.probes.size(), "run"));
  }
  const Finding& first = report.findings[0];
  if (const auto* idle = first.as<BadOptions>(); idle != nullptr && first.signature.rule == kIdleFilter)
    return fmt::format("`{}` matches nothing ({})", join(idle->options, " "), name_of(report.verdict));
  if (const auto* bad = first.as<BadOptions>())
    return fmt::format("your command {} because of `{}` ({})",
                       first.category == Category::no_kernels ? "profiles nothing" : "fails",
                       join(bad->options, " "), name_of(report.verdict));
  if (const auto& command_line = backend_of(report.target).command_line;
      command_line && first.signature.rule == command_line->refusal_rule)
    return fmt::format("the profiler refuses your command ({})", name_of(report.verdict));
  if (const auto* breaks = first.as<BreaksProgram>(); breaks != nullptr && !breaks->kernels.empty())
    return fmt::format("your program breaks when the kernel `{}` is profiled ({})",
                       join(breaks->kernels, "` and `"), name_of(report.verdict));
  if (first.as<BadEnvironment>() != nullptr)
    return fmt::format("it fails because of its environment ({})", name_of(report.verdict));
  if (const auto* missed = first.as<MissedKernels>())
    return fmt::format("your command misses launches of {} ({})", count_of(missed->kernels.size(), "kernel"),
                       name_of(report.verdict));
  if (first.signature.rule == kFailsWhenRerun)
    return fmt::format("your program works once, and fails when it is run again ({})",
                       name_of(report.verdict));
  if (first.signature == Signature{kTimedOut, kProgramHasNoEnd})
    return fmt::format("your program had not ended, with no profiler either ({})", name_of(report.verdict));
  if (first.signature.rule == kReadsInput)
    return fmt::format("your program needs its input ({})", name_of(report.verdict));
  if (first.category == Category::metric_conflict)
    return (lists_corrections(report) ? "your command's metrics" : these(report)) +
           " cannot be collected in one run";
  if (const auto* untold = first.as<CannotTell>())
    return fmt::format("it cannot tell about {} of {}", with_commas(untold->metrics.size()), these(report));
  if (first.as<FailsAlone>() == nullptr || report.metrics.size() == 1)
    return fmt::format("{} ({})", meaning_of(first.category), name_of(report.verdict));
  std::size_t bad = 0;
  for (const Finding& finding : report.findings) {
    if (const auto* alone = finding.as<FailsAlone>()) bad += alone->metrics.size();
  }
  if (report.plan) {
    const auto is_lost = [](const Exclusion& each) { return each.reason != ExclusionReason::opened; };
    const auto lost = std::count_if(report.plan->excluded.begin(), report.plan->excluded.end(), is_lost);
    bad = std::max(bad, static_cast<std::size_t>(lost));
  }
  return fmt::format("{}{} of {} cannot be collected", report.plan ? "" : "at least ", with_commas(bad),
                     these(report));
}

}  // namespace

void Passage::add(std::string_view prefix, const Messages& messages) {
  for (const Message& message : messages) {
    add(std::string(prefix) + message.sentence);
    if (!message.command.empty()) add(shell_join(message.command), Line::Style::command);
  }
}

std::string title_of(const Target& target) {
  std::string title = target.gpu.empty() ? target.chip : target.gpu;
  if (!title.empty()) title += ", ";
  title += backend_of(target).title;
  if (!target.profiler_version.empty()) title += " " + target.profiler_version;
  return target.samples() ? title + ", PM sampling" : title;
}

std::string describe(const Signature& signature) {
  return std::string(trim(signature.rule + " " + signature.code));
}

std::string describe(const Outcome& outcome) {
  if (outcome.failed()) return fmt::format("fail ({})", describe(outcome.signature));
  return outcome.succeeded() ? "pass" : "cannot tell";
}

std::string describe(const std::string& name, const Suggestion& suggestion) {
  if (!suggestion.is_documented)
    return fmt::format("There is no {}. Did you mean {}? That is a guess from the names.", name,
                       suggestion.text);
  if (suggestion.text.empty())
    return fmt::format("{} is nvprof's name, and NVIDIA lists no successor for it.", name);
  return fmt::format("{} is nvprof's name. NVIDIA documents its successor as {}", name, suggestion.text);
}

std::string describe_contents(const Strings& metrics) {
  Strings units = units_by_size(metrics);
  std::erase(units, "");
  if (units.empty() || metrics.size() == 1) return abbreviate(metrics, kLongNamesShown);
  return units.size() <= kNamesShown + 1 ? join(units, ", ") : abbreviate(units, kNamesShown) + " units";
}

std::string headline(const Report& report) {
  std::string own = fmt::format("{}: {}.", title_of(report.target), answer_in_a_sentence(report));
  if (!report.likeness) return own;
  const std::string theirs = as_paragraph(report.likeness->answer);
  return report.likeness->reproduced ? fmt::format("Reproduced. {} {}", theirs, own)
                                     : "Not reproduced. " + theirs;
}

std::vector<Passage> passages(const Report& report, const std::string& path) {
  std::vector<Passage> all;
  bool has_next_step = report.likeness && !report.likeness->their_fixes.empty();
  if (has_next_step) all.emplace_back(Passage{"Their fix"}).add("", report.likeness->their_fixes);
  if (report.likeness && !report.likeness->reproduced) {
    all.push_back(
        {"Here", {{fmt::format("{}: {}.", title_of(report.target), answer_in_a_sentence(report))}}});
    if (!report.findings.empty())
      all.back().add("What follows is what shows here, and is not what they reported.");
    has_next_step = true;
  }
  for (const Finding& finding : report.findings) {
    // These are told below, with what else the plan leaves out.
    if (report.plan && finding.as<FailsAlone>() != nullptr && finding.signature.rule == kTooManyPasses)
      continue;
    const bool has_fix = !report.remedies.empty() || (report.plan && concerns_metrics(finding.category));
    all.push_back(describe_finding(finding, !has_fix, report.review.remarks.empty()));
    all.back().finding = &finding;
    has_next_step = has_next_step || (!has_fix && !finding.fixes.empty() && report.task != Task::check);
    if (const std::string request = request_to_administrator(report, finding); !request.empty())
      all.push_back(
          {"Ask",
           {{"If you cannot do that yourself, send this to the machine's administrator:"}, {request}}});
  }
  if (!report.smallest_failure.empty() && report.findings.empty()) {
    const Strings& set = report.smallest_failure;
    all.push_back({"So far",
                   {{fmt::format("The smallest set that failed has {}: {}", count_of(set.size(), "metric"),
                                 describe_set(set))},
                    {"It is not proved minimal."}}});
    if (set.size() > kLargestSetShown) all.back().names = set;
  }
  if (report.plan) add_exclusions(*report.plan, all);
  add_remarks(report.review, all);
  if (const std::string omissions = describe_omissions(report);
      !omissions.empty() && report.task == Task::group)
    all.push_back({"In all", {{omissions}}});
  for (Passage& passage : remedy_passages(report, path)) all.push_back(std::move(passage));
  // A remedy of one run says all that the plan would.
  const bool has_fix =
      !report.remedies.empty() && !report.remedies[0].changes.empty() && fits_on_screen(report.remedies[0]);
  const bool has_table = command_line_of(printed_backend(report.target)).has_table;
  if (report.plan && report.plan->groups.size() > (has_fix ? 1 : 0) && report.task != Task::check &&
      has_table && !report.plan->collect_arguments.empty()) {
    all.push_back(describe_plan(report, *report.plan, path));
    has_next_step = true;
  }
  if (!report.versions.empty()) add_versions(report.versions, all.emplace_back(Passage{"Versions"}));
  for (const auto& note : report.notes) all.emplace_back(Passage{"Note"}).add("", Messages{note});
  if (report.verdict.is_inconclusive()) {
    all.push_back(next_step_after(report.stop.value_or(Stop{StopReason::stored}), report.resume_command));
  } else if (!has_next_step && !has_fix) {
    all.push_back(general_next_step(report, path));
  }
  for (const ScriptCall& call : report.calls) {
    const std::string label = fmt::format("Call {}", call.number);
    if (call.state == CallState::left)
      all.push_back({label, {{fmt::format("`{}` was not diagnosed.", shell_join(call.command))}}});
    if (!call.report) continue;
    all.push_back({label, {{headline(*call.report)}}});
    // Their evidence is among that report's probes.
    for (const Passage& passage : passages(*call.report, "")) all.push_back({passage.label, passage.lines});
  }
  return all;
}

std::string footer(const Report& report) {
  std::size_t runs = 0;
  for (const ProbeRecord& probe : report.probes) runs += static_cast<std::size_t>(probe.program_runs);
  const double seconds = to_milliseconds_precision(report.seconds);
  std::string text = fmt::format(
      "{}, {:.{}f} s.",
      runs > 0 ? count_of(runs, "run") + " of your program" : count_of(report.probes.size(), "probe"),
      seconds, seconds < 10 ? 1 : 0);
  if (report.resumed_probes > 0)
    text += fmt::format(" {} came from the journal.", runs > 0 ? count_of(report.resumed_probes, "probe")
                                                               : with_commas(report.resumed_probes));
  if (!report.target.needs_gpu && !report.probes.empty())
    text += " Checked without a GPU: configuration only.";
  if (report.plan && report.plan->verified == Verified::collection &&
      !backend_of(report.target).is_users_command && report.remedies.empty() &&
      report.target.typed_command.empty()) {
    text += report.target.program.empty() ? " Each group collected values from the built-in kernel."
                                          : " Each group collected values from your program.";
  }
  if (report.coverage && report.coverage->profiled <= report.coverage->launches) {
    text +=
        fmt::format(" The probes profiled {} of the program's {}.", with_commas(report.coverage->profiled),
                    count_of(report.coverage->launches, "launch"));
  }
  return text;
}

std::vector<Strings> control_rows(const Report& report) {
  std::vector<Strings> rows;
  bool telling = !report.target.program.empty();
  std::size_t environments = 0;
  double seconds = 0;
  for (const ProbeRecord& probe : report.probes) {
    // A search of the environment takes one row.
    environments = probe.control && probe.control->sentence == kEnvironmentProbe ? environments + 1 : 0;
    seconds = to_milliseconds_precision(probe.seconds) + (environments > 1 ? seconds : 0);
    if (environments > 1) rows.pop_back();
    if (environments > 0)
      rows.push_back({kEnvironmentProbe, count_of(environments, "probe"), fmt::format("{:.1f} s", seconds)});
    if (environments > 0) continue;
    if (!probe.control || (probe.is_repeat && probe.outcome.succeeded())) continue;
    rows.push_back({to_text(*probe.control), describe(probe.outcome), fmt::format("{:.1f} s", seconds)});
    telling = telling || !probe.outcome.succeeded();
  }
  return telling ? rows : std::vector<Strings>{};
}

std::vector<Strings> fact_rows(const Report& report) {
  const Target& target = report.target;
  std::vector<Strings> rows{
      {"command", shell_join(report.invocation)},
      {"metric-bisect", report.tool_version},
      {"GPU", target.gpu},
      {"chip", target.chip},
      {std::string(backend_of(target).name),
       std::string(trim(target.profiler_version + " " + target.profiler_path))},
      {"nvperf", target.nvperf_path},
      {"availability image",
       target.availability.empty() ? "" : count_of(target.availability.size(), "byte")}};
  for (const auto& [name, value] : report.machine) rows.push_back({name, value});
  std::erase_if(rows, [](const Strings& row) { return row[1].empty(); });
  return rows;
}

}  // namespace metric_bisect
