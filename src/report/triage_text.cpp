#include "report/triage_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/host_list.h"
#include "report/text.h"

namespace metric_bisect {
namespace {

// What node-problem-detector keeps of a check's output.
constexpr std::size_t kLongestHealthLine = 80;

std::string describe_log(const LogExplanation& log, const Screen& screen) {
  if (log.findings.empty()) {
    const char* shown = log.source == LogExplanation::Source::checkup
                            ? "doctor found no blocker."
                            : "it shows a healthy run, and no failure.";
    return format_headline(fmt::format("{}: ok: {}", log.path, shown), true, screen);
  }
  std::vector<Passage> all;
  for (const Finding& finding : log.findings) {
    const bool is_root = &finding == log.findings.data() && !log.verdict.is_ok();
    all.push_back({is_root ? "Cause" : (log.verdict.is_ok() ? "Warning" : "Also"),
                   {{as_paragraph(finding.cause)},
                    {finding.line == 0 ? finding.message
                                       : fmt::format("line {}: {}", finding.line, finding.message)}}});
    if (all.back().lines.back().text.empty()) all.back().lines.pop_back();
    if (is_root && !finding.fixes.empty()) all.emplace_back(Passage{"Fix"}).add("", finding.fixes);
  }
  if (!log.verdict.is_ok() && !log.next_command.empty())
    all.push_back({"Run next", {{log.next_command, Line::Style::command}}});
  const std::string answer =
      log.verdict.is_ok() ? "ok: the run got past its warnings."
                          : fmt::format("{} ({})", name_of(log.verdict), describe(log.findings[0].signature));
  return format_headline(log.path + ": " + answer, log.verdict.is_ok(), screen) +
         format_passages(all, screen);
}

bool has_check(const Checkup& checkup, std::string_view name, MachineCheck::Level level) {
  return std::any_of(checkup.checks.begin(), checkup.checks.end(), [&](const MachineCheck& check) {
    return check.name.ends_with(name) && check.level == level;
  });
}

std::string describe_checkup(const Checkup& checkup, const Screen& screen) {
  std::vector<Passage> all;
  for (const MachineCheck& check : checkup.checks) {
    all.push_back(
        {std::string(kCheckLevelNames.of(check.level)), {{fmt::format("{}: {}", check.name, check.detail)}}});
    all.back().add("Fix: ", check.fixes);
  }
  const Verdict verdict = checkup.verdict();
  std::string answer = fmt::format("Something blocks profiling here ({}).", name_of(verdict));
  if (verdict.is_ok()) {
    answer = has_check(checkup, kOrdinaryUsersCheck, MachineCheck::Level::warning)
                 ? "Root can profile on this machine, and ordinary users cannot."
                 : "This machine can profile.";
    all.push_back({"Next", {{"If a command still fails, put `metric-bisect diagnose --` in front of it."}}});
  } else if (has_check(checkup, kKernelTimesCheck, MachineCheck::Level::ok)) {
    answer += " Kernel times can be had as it is.";
    all.push_back({"Next", {{"metric-bisect collect -- ./app", Line::Style::command}}});
  }
  return format_headline(answer, verdict.is_ok(), screen) + "\n" + format_passages(all, screen);
}

// The last check of a passive checkup says what it could not tell.
std::string health_line(const Checkup& checkup) {
  Strings seen;
  for (const MachineCheck& check : checkup.checks) {
    const bool matters = checkup.first_blocker() == nullptr || checkup.first_blocker() == &check;
    if (matters && &check != &checkup.checks.back()) seen.push_back(check.detail);
  }
  const std::string line = fmt::format("{}: {}; {}", name_of(checkup.verdict()), join(seen, ", "),
                                       checkup.checks.empty() ? "" : checkup.checks.back().detail);
  return printable(line.size() <= kLongestHealthLine ? line : clip(line, kLongestHealthLine - 3)) + "\n";
}

std::string label_of(const NodeGroup& group) {
  if (group.check.rule == kNoAnswer) return "no answer";
  return group.check.level == MachineCheck::Level::warning
             ? "warning"
             : std::string(name_of(group.check.category.value_or(Category::unknown)));
}

std::string describe_cluster(const ClusterSummary& summary, const Screen& screen) {
  std::vector<Passage> fixes;
  for (const NodeGroup& group : summary.groups) {
    fixes.push_back(
        {label_of(group),
         {{fmt::format("On {}, {}: {}", group.hosts.front(), group.check.name, group.check.detail)}}});
    fixes.back().add("Fix: ", group.check.fixes);
  }
  return table_of_nodes(summary, screen) + (fixes.empty() ? "" : "\n" + format_passages(fixes, screen));
}

}  // namespace

std::string table_of_nodes(const ClusterSummary& summary, const Screen& screen) {
  const bool may_be_more =
      std::any_of(summary.groups.begin(), summary.groups.end(),
                  [](const NodeGroup& group) { return contains(group.hosts, kUnnamedNodes); });
  const std::string count = fmt::format("{} of {}{}", with_commas(summary.unblocked),
                                        may_be_more ? "at least " : "", count_of(summary.nodes, "node"));
  const std::size_t digits = with_commas(summary.nodes).size();
  std::vector<Strings> rows;
  for (const NodeGroup& group : summary.groups)
    rows.push_back({fmt::format("{:>{}}", with_commas(group.hosts.size()), digits), label_of(group),
                    group.cause, compress_hosts(group.hosts)});
  return format_headline(
             count + (summary.is_passive ? " show no blocker to a passive check." : " can profile."),
             summary.unblocked == summary.nodes, screen) +
         format_rows(rows, "  ");
}

std::string to_text(const std::vector<Checkup>& answers, const Screen& screen) {
  const ClusterSummary summary = summarise(answers);
  if (answers.size() > 1 || answers.front().checks.front().rule == kNoAnswer)
    return describe_cluster(summary, screen);
  return summary.is_passive ? health_line(answers.front()) : describe_checkup(answers.front(), screen);
}

std::string to_text(const Inbox& inbox, const Screen& screen) {
  const bool has_cluster = inbox.nodes.size() > 1;
  Strings parts;
  if (has_cluster) parts.push_back(describe_cluster(summarise(inbox.nodes), screen));
  std::vector<LogExplanation> logs = inbox.logs;
  std::erase_if(logs, [&](const LogExplanation& log) {
    return has_cluster && log.source == LogExplanation::Source::checkup;
  });
  for (const LogExplanation& log : logs) parts.push_back(describe_log(log, screen));
  std::string skipped;
  for (const SkippedFile& file : inbox.skipped)
    skipped +=
        replace_all(printable(fmt::format("{}: skipped: {}", file.path, file.reason)), "\n", " ") + "\n";
  if (!skipped.empty()) parts.push_back(skipped);
  if (logs.size() > 1) {
    std::vector<Strings> rows;
    for (const auto& [verdict, count] : count_verdicts(logs))
      rows.push_back({std::string(name_of(verdict)), with_commas(count)});
    parts.push_back(fmt::format("{} by cause\n{}", count_of(logs.size(), "log"), format_rows(rows, "  ")));
  }
  return join(parts, "\n");
}

}  // namespace metric_bisect
