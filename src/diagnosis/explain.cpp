#include "diagnosis/explain.h"

#include <re2/re2.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/text_decoder.h"
#include "rules/advice.h"
#include "rules/classifier.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kHeadBytes = 65536;
constexpr std::size_t kMostFindings = 20;

std::string next_command(const Finding& root, const std::string& head) {
  if (concerns_machine(root.category)) return "metric-bisect doctor";
  std::string command;
  const bool has_command =
      RE2::PartialMatch(head, R"(NVPROF is profiling process \d+, command: ([^\r\n\x1b]{1,200}))", &command);
  const std::string program = has_command ? shell_join(split(printable(command), " ")) : "./app";
  if (has_command || root.signature.rule.starts_with("nvprof"))
    return "metric-bisect diagnose -- nvprof YOUR_OPTIONS " + program;
  if (contains(head, "==PROF==") || root.signature.rule.starts_with("ncu"))
    return "metric-bisect diagnose -- ncu YOUR_OPTIONS " + program;
  return "metric-bisect diagnose --metrics YOUR_METRICS -- " + program;
}

}  // namespace

LogExplanation explain_log(const std::string& path, const RuleBase& rules, const std::string& platform) {
  Classifier classifier(rules);
  std::string head;
  stream_file(path, "log", limits::kLogBytes, [&](std::string_view bytes) {
    head += bytes.substr(0, kHeadBytes - head.size());
    classifier.feed(bytes);
  });
  LogExplanation log{.path = path, .verdict = kOk};
  for (const Match& match : classifier.finish()) {
    // What merely follows from a cause would only distract from it.
    const bool follows = match.rank >= Rank::nothing_profiled || match.rank == Rank::exit;
    if (!log.findings.empty() && (follows || log.findings.size() == kMostFindings)) continue;
    log.findings.push_back(explain_outcome(rules, outcome_of(match), platform));
    log.findings.back().line = match.line;
  }
  if (log.findings.empty()) return log;
  log.verdict = name_of(log.findings[0].category);
  log.next_command = next_command(log.findings[0], decode_text(head));
  return log;
}

}  // namespace metric_bisect
