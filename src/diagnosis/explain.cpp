#include "diagnosis/explain.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/text_decoder.h"
#include "profilers/backend.h"
#include "rules/advice.h"
#include "rules/classifier.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kHeadBytes = 65536;
constexpr std::size_t kMostFindings = 20;

std::string next_command(const Finding& root, const std::string& head) {
  if (concerns_machine(root.category)) return "metric-bisect doctor";
  std::string profiler = "--metrics YOUR_METRICS --";
  std::string command;
  for (const Backend* backend : all_backends()) {
    if (!backend->command_line) continue;
    const RE2 mark(backend->command_line->log_pattern);
    const bool has_mark = mark.NumberOfCapturingGroups() > 0 ? RE2::PartialMatch(head, mark, &command)
                                                             : RE2::PartialMatch(head, mark);
    // A rule's id starts with the name of the profiler that it is for.
    if (has_mark || root.signature.rule.starts_with(backend->name))
      profiler = fmt::format("-- {} YOUR_OPTIONS", backend->name);
  }
  return fmt::format("metric-bisect diagnose {} {}", profiler,
                     command.empty() ? "./app" : shell_join(split(printable(command), " ")));
}

}  // namespace

LogExplanation explain_log(const std::string& path, const RuleBase& rules, const std::string& platform) {
  Classifier classifier(rules);
  std::string head;
  stream_file(path, "log", limits::kLogBytes, [&](std::string_view bytes) {
    head += bytes.substr(0, kHeadBytes - head.size());
    classifier.feed(bytes);
  });
  LogExplanation log{.path = path};
  for (const Match& match : classifier.finish()) {
    // What merely follows from a cause would only distract from it.
    const bool follows = match.rank >= Rank::nothing_profiled || match.rank == Rank::exit;
    if (!log.findings.empty() && (follows || log.findings.size() == kMostFindings)) continue;
    log.findings.push_back(explain_outcome(rules, outcome_of(match), platform));
    log.findings.back().line = match.line;
  }
  if (log.findings.empty()) return log;
  log.verdict = Verdict::of(log.findings[0].category);
  log.next_command = next_command(log.findings[0], decode_text(head));
  return log;
}

}  // namespace metric_bisect
