#include "triage/inbox.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.h"
#include "report/remedy_wording.h"
#include "report/wording.h"
#include "store/documents.h"
#include "triage/arrivals.h"
#include "triage/explain.h"
#include "triage/nodes.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMetricsNamed = 4;

// An explanation's findings have only words.
Message in_plain_words(const std::string& text) { return say("{}", text); }

// The archive that holds the path, if one does.
std::string file_on_disk(std::filesystem::path path) {
  std::error_code ignored;
  while (path.has_parent_path() && !std::filesystem::exists(path, ignored)) path = path.parent_path();
  return path;
}

Messages tested_fixes_of(const Report& report) {
  Messages fixes;
  if (!report.remedies.empty() && !report.remedies[0].changes.empty()) {
    const Remedy& remedy = report.remedies[0];
    std::string text = describe_changes(remedy) + " " + describe_result(remedy);
    if (!report.redacted && remedy.commands.size() == 1 && fits_on_screen(remedy))
      text += " The command is: " + shell_join(remedy.commands[0]);
    fixes.push_back(in_plain_words(text));
  }
  if (report.plan && report.plan->groups.size() > 1)
    fixes.push_back(
        say("Collect the metrics in the report's {}, which were tested. `metric-bisect report FILE --format "
            "list` prints them.",
            count_of(report.plan->groups.size(), "group")));
  return fixes;
}

// Whether the file lies where a node's answer would: beside the others, or under their name in its own
// folder.
bool is_place_of_answer(const std::filesystem::path& path, const Inbox& inbox) {
  bool has_answer = false;
  for (const LogExplanation& log : inbox.logs) {
    if (log.source == LogExplanation::Source::log) continue;
    const std::filesystem::path other = log.path;
    if (other.extension() != path.extension() ||
        (other.parent_path() != path.parent_path() && other.filename() != path.filename()))
      continue;
    if (log.source == LogExplanation::Source::report) return false;
    has_answer = true;
  }
  return has_answer;
}

// A node that hung or went down leaves an empty file, or a part of one.
void add_silent_nodes(Inbox& inbox) {
  if (inbox.nodes.empty()) return;
  std::map<std::string, std::string> reasons;
  for (const LogExplanation& log : inbox.logs) {
    const bool is_empty = !log.findings.empty() && log.findings[0].signature.rule == "no-evidence" &&
                          log.findings[0].message.empty();
    if (is_empty && is_place_of_answer(log.path, inbox)) reasons[log.path] = "its file is empty";
  }
  std::erase_if(inbox.logs, [&](const LogExplanation& log) { return reasons.contains(log.path); });
  for (const SkippedFile& file : inbox.skipped) {
    if (file.is_fault && is_place_of_answer(file.path, inbox)) reasons[file.path] = "its file cannot be read";
  }
  for (const auto& [path, reason] : reasons) {
    inbox.nodes.push_back(without_answer("", reason,
                                         say("Check that the node is up and that nvidia-smi does not hang "
                                             "there. Then save its `doctor --json` again.")));
    inbox.logs.push_back(explain_checkup(path, inbox.nodes.back()));
  }
}

// Saved answers with no host, or with one host in several files, are told apart by their files' names.
void name_nodes(Inbox& inbox) {
  std::map<std::string, std::set<std::string>> files_by_host;
  std::map<std::string, std::set<std::string>> files_by_stem;
  const auto stem_of = [](const LogExplanation& log) {
    return std::filesystem::path(log.path).stem().string();
  };
  std::vector<LogExplanation*> logs;
  for (LogExplanation& log : inbox.logs) {
    if (log.source == LogExplanation::Source::checkup) logs.push_back(&log);
  }
  std::map<std::string, std::size_t> answers_in_file;
  for (const LogExplanation* log : logs) {
    files_by_host[log->host].insert(log->path);
    files_by_stem[stem_of(*log)].insert(log->path);
    ++answers_in_file[log->path];
  }
  for (std::size_t i = 0; i < logs.size(); ++i) {
    const LogExplanation& log = *logs[i];
    if (!log.host.empty() && files_by_host[log.host].size() == 1) continue;
    std::string& name = inbox.nodes[i].host;
    name = files_by_stem[stem_of(log)].size() == 1 ? stem_of(log) : log.path;
    if (answers_in_file[log.path] > 1) name += ":" + (log.host.empty() ? std::to_string(i + 1) : log.host);
  }
}

}  // namespace

LogExplanation explain_report(const std::string& path, const Report& report) {
  LogExplanation log{.path = path, .verdict = report.verdict, .source = LogExplanation::Source::report};
  for (const Finding& found : report.findings) {
    const auto* alone = found.as<FailsAlone>();
    const Strings metrics = alone != nullptr ? alone->metrics : minimal_set_of(found);
    std::string cause = as_paragraph(found.cause);
    if (!metrics.empty())
      cause = fmt::format("{}: {}. {}", alone != nullptr ? "Fails alone" : "Fail together",
                          abbreviate(metrics, kMetricsNamed), cause);
    Finding finding{found.category, found.signature, found.message, {in_plain_words(cause)}};
    if (log.findings.empty()) finding.fixes = tested_fixes_of(report);
    if (finding.fixes.empty() || alone != nullptr) {
      for (const auto& fix : to_text(found.fixes)) finding.fixes.push_back(in_plain_words(fix));
    }
    log.findings.push_back(std::move(finding));
  }
  if (log.findings.empty() && !report.verdict.is_ok())
    log.findings.push_back({.signature = {"unfinished"}, .cause = {in_plain_words(headline(report))}});
  if (!report.target.chip.empty() && concerns_metrics(report.verdict.category))
    log.next_command = "metric-bisect diagnose --like " + shell_quote(file_on_disk(path));
  return log;
}

LogExplanation explain_checkup(const std::string& path, const Checkup& checkup) {
  LogExplanation log{.path = path,
                     .verdict = checkup.verdict(),
                     .source = LogExplanation::Source::checkup,
                     .host = checkup.host};
  for (const auto level : {MachineCheck::Level::blocker, MachineCheck::Level::warning}) {
    for (const MachineCheck& check : checkup.checks) {
      if (check.level != level) continue;
      Finding finding{.category = check.category.value_or(Category::unknown),
                      .signature = {check.rule.empty() ? "doctor" : check.rule},
                      .cause = {say("{}: {}", check.name, check.detail)}};
      for (const auto& fix : to_text(check.fixes)) finding.fixes.push_back(in_plain_words(fix));
      log.findings.push_back(std::move(finding));
    }
  }
  return log;
}

Inbox read_inbox(const Strings& paths, const RuleBase& rules, const std::string& platform) {
  Inbox inbox;
  const Secrets secrets;
  const ArrivalVisitor visitor{
      .on_log =
          [&](const std::string& path, const ByteSource& source) {
            LogReader reader(rules, secrets, platform);
            for (std::string_view piece = source(); !piece.empty(); piece = source()) reader.feed(piece);
            inbox.logs.push_back(reader.finish(path));
          },
      .on_report =
          [&](const std::string& path, const Report& report) {
            // An older release saved secrets, and writing a report masks them.
            inbox.logs.push_back(explain_report(path, parse_report(report_to_json(report), path)));
          },
      .on_checkups =
          [&](const std::string& path, std::vector<Checkup> answers) {
            for (Checkup& answer : answers) {
              inbox.logs.push_back(explain_checkup(path, answer));
              inbox.nodes.push_back(std::move(answer));
            }
          },
      .on_skipped = [&](SkippedFile file) { inbox.skipped.push_back(std::move(file)); }};
  for (const auto& path : paths) visit_arrivals(path, visitor);
  add_silent_nodes(inbox);
  name_nodes(inbox);
  return inbox;
}

}  // namespace metric_bisect
