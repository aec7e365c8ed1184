#include "triage/likeness.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/error.h"
#include "model/cluster.h"
#include "profilers/backend.h"
#include "report/redact.h"
#include "report/wording.h"
#include "rules/classifier.h"
#include "store/documents.h"
#include "triage/arrivals.h"
#include "triage/explain.h"
#include "triage/inbox.h"

namespace metric_bisect {
namespace {

// Otherwise it was made here, of a log or of doctor's answer.
bool was_sent(const Report& report) { return !report.tool_version.empty() || !report.probes.empty(); }

const char* source_of(const Report& report) {
  if (was_sent(report)) return "Their report";
  return report.findings.empty() || report.findings[0].line == 0 ? "Their doctor's answer" : "Their log";
}

bool is_of_cupti(const Report& report) { return was_sent(report) && backend_of(report.target).is_library; }

// Only the configuration stage runs with no GPU, and it knows nothing of a program, an option or a
// permission.
bool can_be_repeated(const Finding& finding, const Report& report) {
  if (finding.as<BadOptions>() != nullptr) return false;
  if (!was_sent(report)) return finding.as<GeneralFault>() == nullptr;
  return concerns_metrics(finding.category) || (is_of_cupti(report) && !names_a_cause(finding.category));
}

std::vector<Finding> repeatable_findings(const Report& report) {
  std::vector<Finding> findings = report.findings;
  std::erase_if(findings, [&](const Finding& finding) { return !can_be_repeated(finding, report); });
  return findings;
}

std::set<std::string> metrics_named_by(const Finding& finding) {
  const auto* alone = finding.as<FailsAlone>();
  const Strings names = alone != nullptr ? alone->metrics : minimal_set_of(finding);
  return {names.begin(), names.end()};
}

// Two profilers' signatures cannot be compared, so there the metrics must be the same.
bool is_same_fault(const Finding& their, const Finding& our, bool by_signature) {
  const std::set<std::string> theirs = metrics_named_by(their);
  const std::set<std::string> ours = metrics_named_by(our);
  if (by_signature && their.signature != our.signature) return false;
  if (theirs.empty()) return by_signature;
  if (their.detail.index() != our.detail.index()) return false;
  if (their.as<FailsAlone>() == nullptr) return by_signature || theirs == ours;
  return std::any_of(theirs.begin(), theirs.end(), [&](const auto& name) { return ours.contains(name); });
}

bool shows_here(const Finding& their, const Report& ours, bool by_signature) {
  std::set<std::string> missing =
      their.as<FailsAlone>() != nullptr ? metrics_named_by(their) : std::set<std::string>{};
  bool has_match = false;
  for (const Finding& our : ours.findings) {
    if (!is_same_fault(their, our, by_signature)) continue;
    has_match = true;
    for (const auto& name : metrics_named_by(our)) missing.erase(name);
  }
  return has_match && missing.empty();
}

// For a report with no finding: a partial one has only its failed probes.
bool ends_alike(const Report& theirs, const Report& ours) {
  if (!was_sent(theirs)) return false;
  if (theirs.verdict.is_ok()) return ours.verdict.is_ok();
  return std::any_of(theirs.probes.begin(), theirs.probes.end(), [&](const ProbeRecord& probe) {
    return !ours.findings.empty() && probe.outcome.shows(ours.findings[0].signature);
  });
}

// In a few words, none of which is private unless it is a metric's name.
Argument fault_in_words(const Finding& finding) {
  constexpr std::size_t kNamesInAHeadline = 3;
  const std::set<std::string> names = metrics_named_by(finding);
  if (names.empty()) return {fmt::format("{} ({})", meaning_of(finding.category), name_of(finding.category))};
  const std::string list = abbreviate({names.begin(), names.end()}, kNamesInAHeadline);
  const std::string words = finding.as<FailsAlone>() == nullptr
                                ? " fail together"
                                : (names.size() == 1 ? " fails alone" : " fail alone");
  return {list + words, list.find_first_of("/\\") == std::string::npos ? list + words : kRedacted + words};
}

Message why_it_did_not_show(const Finding& finding, const Report& theirs, const Report& ours) {
  if (!can_be_repeated(finding, theirs) && finding.line > 0 && !concerns_machine(finding.category))
    return say("It names no metric to try. Ask for a report of `metric-bisect diagnose`.");
  if (!can_be_repeated(finding, theirs)) return say("Only their machine can show that.");
  if (ours.verdict.is_inconclusive()) return say("This run ended before it could tell.");
  const std::set<std::string> named = metrics_named_by(finding);
  if (!std::all_of(named.begin(), named.end(),
                   [&](const auto& name) { return contains(ours.metrics, name); }))
    return say("The metrics that were tried here leave theirs out.");
  if (theirs.target.availability.empty())
    return say(
        "It has no availability image, which says what their device lacks. A file from `metric-bisect doctor "
        "--bundle` has one.");
  if (!is_of_cupti(theirs))
    return say("{} refuses what CUPTI's configuration stage does not.", backend_of(theirs.target).title);
  if (theirs.target.profiler_version != ours.target.profiler_version)
    return say("They have CUPTI {}, and this is {}. Give theirs with --cupti.",
               theirs.target.profiler_version, ours.target.profiler_version);
  return say("It shows only when the metrics are collected on the GPU.");
}

Messages fixes_in(const Report& theirs) {
  const LogExplanation whole = explain_report("", theirs);
  const LogExplanation shareable = explain_report("", redacted(theirs));
  Messages fixes = whole.findings.empty() ? Messages{} : whole.findings[0].fixes;
  for (std::size_t i = 0; i < fixes.size(); ++i)
    fixes[i].public_sentence =
        i < shareable.findings[0].fixes.size() ? shareable.findings[0].fixes[i].sentence : kRedacted;
  return fixes;
}

// A report for doctor's answer alone.
Report report_of(const Checkup& checkup) {
  Report report{.verdict = checkup.verdict()};
  if (!report.verdict.is_ok()) report.findings = {explain_checkup("", checkup).findings[0]};
  return report;
}

// A report for a log's root cause, with the metrics that the log blames. Nothing if the log shows no fault.
std::optional<Report> report_of(const RuleBase& rules, const ByteSource& source) {
  const Secrets secrets;
  LogReader reader(rules, secrets, "");
  Classifier classifier(rules);
  for (std::string_view piece = source(); !piece.empty(); piece = source()) {
    reader.feed(piece);
    classifier.feed(piece);
  }
  LogExplanation log = reader.finish("");
  if (log.verdict.is_ok() || log.findings[0].line == 0) return std::nullopt;
  Report report{.verdict = log.verdict, .findings = {std::move(log.findings[0])}};
  Finding& root = report.findings[0];
  for (const Match& match : classifier.finish()) {
    if (match.line != root.line || match.metrics.empty()) continue;
    if (root.category == Category::bad_metric) root.detail = FailsAlone{match.metrics};
    if (root.category == Category::metric_conflict) root.detail = Conflict{match.metrics};
  }
  for (const Backend* backend : all_backends()) {
    if (is_rule_of(root.signature.rule, backend->name)) report.target.profiler = backend->kind;
  }
  return report;
}

}  // namespace

Report load_their_report(const std::string& path) {
  std::vector<Report> reports;
  std::vector<Checkup> checkups;
  std::vector<SkippedFile> skipped;
  std::vector<Report> of_logs;
  const auto rules = load_rules({});
  visit_arrivals(path, {.on_log =
                            [&](const std::string& /*name*/, const ByteSource& source) {
                              if (auto report = report_of(*rules, source))
                                of_logs.push_back(std::move(*report));
                            },
                        .on_report = [&](const std::string& /*name*/,
                                         Report report) { reports.push_back(std::move(report)); },
                        .on_checkups = [&](const std::string& /*name*/,
                                           std::vector<Checkup> answers) { checkups = std::move(answers); },
                        .on_skipped = [&](SkippedFile file) { skipped.push_back(std::move(file)); }});
  for (const SkippedFile& file : skipped) {
    if (file.is_fault) throw UserError(to_text(file));
  }
  if (reports.empty() && checkups.empty())
    throw UserError(
        fmt::format("the file {} is not a metric-bisect report or bundle. Give one that `diagnose` or "
                    "`doctor --bundle` wrote.",
                    path));
  if (reports.empty()) reports.push_back(report_of(worst_of(checkups)));
  reports.insert(reports.end(), of_logs.begin(), of_logs.end());
  std::stable_partition(reports.begin(), reports.end(),
                        [](const Report& report) { return !report.verdict.is_ok(); });
  std::stable_partition(reports.begin(), reports.end(),
                        [](const Report& report) { return !repeatable_findings(report).empty(); });
  Report theirs = std::move(reports[0]);
  Target& target = theirs.target;
  std::stable_partition(checkups.begin(), checkups.end(),
                        [](const Checkup& checkup) { return !checkup.availability.empty(); });
  for (Checkup& checkup : checkups) {
    if (target.chip.empty()) target.chip = checkup.machine["chip"];
    // doctor's image is the range profiler's. A report with no GPU was made without it.
    if (target.availability.empty() && target.chip == checkup.machine["chip"] && !target.samples() &&
        target.needs_gpu)
      target.availability = checkup.availability;
  }
  if (target.chip.empty()) {
    throw UserError(
        fmt::format("{0} names no chip, so there is nothing to reproduce. `metric-bisect explain {0}` says "
                    "what it found, and --chip takes a chip.",
                    path));
  }
  return theirs;
}

Strings metrics_to_repeat(const Report& theirs) {
  if (is_of_cupti(theirs)) return theirs.metrics;
  // The whole of another profiler's list may have a conflict that is only CUPTI's.
  Strings names;
  for (const Finding& finding : repeatable_findings(theirs)) {
    for (const auto& name : metrics_named_by(finding)) {
      if (!contains(names, name)) names.push_back(name);
    }
  }
  if (names.empty()) names = theirs.metrics;
  std::erase_if(names, [](const auto& name) { return !contains(name, "__") || contains(name, ":"); });
  return names;
}

void compare_with(const Report& theirs, bool is_own_list, Report& ours) {
  const bool by_signature = is_of_cupti(theirs);
  const std::vector<Finding> sought = repeatable_findings(theirs);
  Likeness likeness{.reproduced = theirs.findings.empty()
                                      ? ends_alike(theirs, ours)
                                      : !sought.empty() && shows_here(sought[0], ours, by_signature)};
  if (theirs.findings.empty() && !was_sent(theirs)) {
    likeness.answer = {say("They sent no report, and nothing that they sent names a fault."),
                       say("Ask for a report of `metric-bisect diagnose`.")};
  } else if (theirs.findings.empty()) {
    likeness.answer = {theirs.verdict.is_ok() ? say("Their report shows no fault.")
                                              : say("Their report is partial, and names no cause.")};
  } else {
    const Finding& named = sought.empty() ? theirs.findings[0] : sought[0];
    likeness.answer = {say("{} says that {}.", source_of(theirs), fault_in_words(named))};
    if (!likeness.reproduced) likeness.answer.push_back(why_it_did_not_show(named, theirs, ours));
  }
  bool is_all_here = true;
  for (const Finding& finding : sought.empty() ? sought : theirs.findings) {
    const bool is_named_above =
        finding.signature == sought[0].signature && metrics_named_by(finding) == metrics_named_by(sought[0]);
    if (is_named_above || (can_be_repeated(finding, theirs) && shows_here(finding, ours, by_signature)))
      continue;
    is_all_here = false;
    ours.notes.push_back(
        say("Their report also says that {}, and that did not show here.", fault_in_words(finding)));
  }

  // With the same library and list, whatever else shows here is their fault too.
  const bool is_same_case = likeness.reproduced && by_signature && is_all_here;
  if (!is_same_case) likeness.their_fixes = fixes_in(theirs);
  if (!is_same_case && !is_own_list) {
    ours.plan.reset();
    ours.remedies.clear();
    const auto is_theirs = [&](const Finding& our) {
      return std::any_of(sought.begin(), sought.end(),
                         [&](const Finding& their) { return is_same_fault(their, our, by_signature); });
    };
    for (Finding& our : ours.findings) {
      our.fixes.clear();
      if (likeness.reproduced && !is_theirs(our))
        ours.notes.push_back(say("With CUPTI, {}. That is not in what they sent.", fault_in_words(our)));
    }
    if (likeness.reproduced)
      std::erase_if(ours.findings, [&](const Finding& our) { return !is_theirs(our); });
    if (likeness.reproduced && !ours.findings.empty()) ours.verdict = Verdict::of(ours.findings[0].category);
  }
  ours.likeness = std::move(likeness);
}

}  // namespace metric_bisect
