#include "report/ticket.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <vector>

#include "report/markdown.h"
#include "report/triage_text.h"
#include "tables/csv.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostPathsOfACause = 5;

// A sentence may quote a log or a report, so nothing in it may become a link, a tag or emphasis. What stands
// in single backquotes stays code.
std::string as_markdown(const std::string& sentence) {
  static const RE2 code(R"(([^`]*)(`[^`]+`)?)", RE2::Latin1);
  static const RE2 special(R"([\\*<\[&~@#]|\b_|_\b)", RE2::Latin1);
  const std::string line = replace_all(printable(sentence), "\n", " ");
  std::string markdown;
  for (re2::StringPiece rest(line); !rest.empty();) {
    std::string words;
    std::string span;
    RE2::Consume(&rest, code, &words, &span);
    RE2::GlobalReplace(&words, special, R"(\\\0)");
    // Two backquotes in a row would start a span of another length.
    const bool touches = words.empty() && markdown.ends_with('`');
    markdown += words + (touches ? " " : "") + span;
    if (span.empty() && RE2::Consume(&rest, "`")) markdown += "\\`";
  }
  return markdown;
}

std::string fixes_as_list(const Strings& fixes) {
  static const RE2 platform(R"(^\[([a-z-]+)\] )");
  static const RE2 command(R"(: (metric-bisect [^`]*[^.`])$)");
  std::string list;
  for (std::string fix : fixes) {
    RE2::Replace(&fix, platform, R"((\1) )");
    RE2::Replace(&fix, command, R"(: `\1`)");
    list += "- " + as_markdown(fix) + "\n";
  }
  return list.empty() ? list : "**Fix.**\n\n" + list;
}

std::string what_to_send(const LogExplanation& log) {
  const std::string opening = log.findings[0].fixes.empty()
                                  ? "**What to send next.** Please"
                                  : "**What to send next.** If that does not help, please";
  if (log.source != LogExplanation::Source::log)
    return opening + " send your command, all that it printed, and the output of `nvidia-smi`.\n";
  const bool needs_no_run = concerns_machine(log.verdict.category);
  return opening +
         " run this on that machine, and send `bundle.tar.gz`. Secrets and paths are taken out of it.\n\n" +
         fenced(needs_no_run ? "metric-bisect doctor --bundle bundle.tar.gz\n"
                             : "metric-bisect diagnose --out report.json -- YOUR_COMMAND\n"
                               "metric-bisect doctor --bundle bundle.tar.gz report.json\n",
                "sh");
}

// The logs have one cause.
Strings reply_to(const std::vector<const LogExplanation*>& logs) {
  const LogExplanation& first = *logs[0];
  std::string shown;
  for (std::size_t i = 0; i < std::min(logs.size(), kMostPathsOfACause); ++i) {
    const LogExplanation& log = *logs[i];
    shown += log.path;
    if (!log.verdict.is_ok() && log.findings[0].line > 0)
      shown += fmt::format(", line {}", log.findings[0].line);
    if (!log.verdict.is_ok() && !log.findings[0].message.empty()) shown += ": " + log.findings[0].message;
    shown += "\n";
  }
  if (logs.size() > kMostPathsOfACause)
    shown += fmt::format("and {} more\n", with_commas(logs.size() - kMostPathsOfACause));
  const std::string heading = fmt::format("## metric-bisect: {}\n", name_of(first.verdict));
  if (first.verdict.is_ok()) return {heading, "This shows no failure.\n", fenced(shown)};
  // Each profiler has fixes of its own for one cause.
  Strings fixes;
  for (const LogExplanation* log : logs) {
    for (const std::string& fix : to_text(log->findings[0].fixes)) {
      if (!contains(fixes, fix)) fixes.push_back(fix);
    }
  }
  return {heading, "**Cause.** " + as_markdown(as_paragraph(first.findings[0].cause)) + "\n", fenced(shown),
          fixes_as_list(fixes), what_to_send(first)};
}

}  // namespace

std::string to_sheet(const Inbox& inbox) {
  std::string sheet = format_record({"path", "verdict", "rule", "cause", "fix", "host", "line", "message"});
  for (const LogExplanation& log : inbox.logs) {
    const Finding root = log.findings.empty() ? Finding{} : log.findings[0];
    sheet += format_record({log.path, std::string(name_of(log.verdict)), root.signature.rule,
                            as_paragraph(root.cause), join(to_text(root.fixes), " "), log.host,
                            root.line == 0 ? "" : std::to_string(root.line), root.message});
  }
  for (const SkippedFile& file : inbox.skipped)
    sheet += format_record({file.path, "skipped", "", file.reason, "", "", "", ""});
  return sheet;
}

std::string to_reply(const Inbox& inbox) {
  std::vector<std::vector<const LogExplanation*>> groups;
  std::map<std::string, std::size_t> group_by_cause;
  for (const LogExplanation& log : inbox.logs) {
    const std::string cause =
        log.verdict.is_ok() ? "" : std::string(name_of(log.verdict)) + as_paragraph(log.findings[0].cause);
    const auto [place, is_new] = group_by_cause.try_emplace(cause, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&log);
  }
  std::stable_partition(groups.begin(), groups.end(),
                        [](const auto& logs) { return !logs[0]->verdict.is_ok(); });

  Strings parts;
  if (inbox.nodes.size() > 1)
    parts = {"## metric-bisect: the nodes\n", fenced(table_of_nodes(summarise(inbox.nodes)))};
  for (const auto& logs : groups) append(parts, reply_to(logs));
  std::string skipped;
  for (const SkippedFile& file : inbox.skipped) skipped += fmt::format("{}: {}\n", file.path, file.reason);
  if (!skipped.empty()) append(parts, {"## metric-bisect: skipped\n", fenced(skipped)});
  std::erase(parts, "");
  return join(parts, "\n");
}

}  // namespace metric_bisect
