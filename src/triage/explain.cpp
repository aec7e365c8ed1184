#include "triage/explain.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/files.h"
#include "base/limits.h"
#include "base/text_decoder.h"
#include "model/kernel_name.h"
#include "profilers/backend.h"
#include "profilers/observation.h"
#include "rules/advice.h"
#include "rules/classifier.h"
#include "rules/log_text.h"

namespace metric_bisect {
namespace {

// Of a log's start and of its end, for what the rules do not capture.
constexpr std::size_t kKeptLogBytes = 65536;
constexpr std::size_t kMostFindings = 20;

// Which profiler printed the log, and the command that it ran if the log says.
struct LogOrigin {
  std::string tool;
  std::string command;
};

LogOrigin origin_of(const std::string& rule_id, const std::string& text) {
  LogOrigin origin;
  for (const Backend* backend : all_backends()) {
    if (!backend->command_line) continue;
    const RE2 mark(backend->command_line->log_pattern, RE2::Latin1);
    const bool has_mark = mark.NumberOfCapturingGroups() > 0 ? RE2::PartialMatch(text, mark, &origin.command)
                                                             : RE2::PartialMatch(text, mark);
    if (has_mark || is_rule_of(rule_id, backend->name)) origin.tool = backend->name;
  }
  return origin;
}

LogExplanation without_evidence(const std::string& path, const std::string& head, const std::string& tail) {
  const std::string text = decode_text(head + tail);
  const Strings lines = split(text, "\r\n");
  Finding finding{.category = Category::unknown, .signature = {"no-evidence"}};
  if (head.starts_with("\x1f\x8b") || text.find('\0') != std::string::npos) {
    finding.cause = {say("This file is compressed, or is not text.")};
    finding.fixes = {say(
        "Give what the profiler printed. For a compressed log, run `zcat FILE | metric-bisect explain -`.")};
  } else if (trim(text).empty()) {
    finding.cause = {say("This file is empty.")};
    finding.fixes = {say("Save both of the profiler's streams, with `>FILE 2>&1`.")};
  } else {
    finding.cause = {
        say("No line shows a failure, and none shows that a profiler finished. The run may have hung or been "
            "ended.")};
    finding.fixes = {say("Give the whole log, or put `metric-bisect diagnose --` in front of the command.")};
    finding.message = "it ends with: " + clip(printable(lines.back()), 200);
  }
  return {.path = path, .verdict = Verdict::of(Category::unknown), .findings = {finding}};
}

NextStep usual_next_step(const Match& root, const LogOrigin& origin) {
  if (concerns_machine(root.category)) return NextStep::doctor;
  // With no profiler's command to run, only a list of metrics can be tried.
  return !origin.tool.empty() || concerns_metrics(root.category) ? NextStep::diagnose : NextStep::none;
}

std::string next_command(const RuleBase& rules, const Match& root, const LogOrigin& origin) {
  const ResultCode* code = rules.find_code(root.rule->codes, root.code);
  const std::optional<NextStep> chosen = code != nullptr && code->next ? code->next : root.rule->next;
  const NextStep step = chosen.value_or(usual_next_step(root, origin));
  if (step != NextStep::diagnose) return step == NextStep::doctor ? "metric-bisect doctor" : "";
  const Backend* backend = backend_named(origin.tool);
  Strings words{"--metrics", "YOUR_METRICS", "--"};
  if (backend != nullptr)
    words = split(
        fmt::format("-- {} {} YOUR_OPTIONS", origin.tool, command_line_of(*backend).grammar.subcommand), " ");
  append(words, split(origin.command.empty() ? "./app" : printable(origin.command), " "));
  return "metric-bisect diagnose " + shell_join(words);
}

}  // namespace

LogExplanation explain_log(const std::string& path, const RuleBase& rules, const std::string& platform) {
  Classifier classifier(rules);
  std::string head;
  std::string tail;
  stream_file(path, "log", limits::kLogBytes, [&](std::string_view bytes) {
    classifier.feed(bytes);
    const std::size_t room = std::min(kKeptLogBytes - head.size(), bytes.size());
    head += bytes.substr(0, room);
    tail += bytes.substr(std::max(room, bytes.size() - std::min(bytes.size(), kKeptLogBytes)));
    tail.erase(0, tail.size() - std::min(tail.size(), kKeptLogBytes));
  });
  std::vector<Match> matches = classifier.finish();
  const auto only_warns = [](const Match& match) { return match.rule->only_warns; };
  if (std::all_of(matches.begin(), matches.end(), only_warns))
    matches.insert(matches.begin(), classifier.suspicious_lines().begin(),
                   classifier.suspicious_lines().end());
  LogExplanation log{.path = path};
  if (matches.empty()) return classifier.has_sign_of_success() ? log : without_evidence(path, head, tail);
  // A warning that the run got past explains no failure that came after it.
  std::stable_partition(matches.begin(), matches.end(),
                        [](const Match& match) { return !match.rule->only_warns; });

  const std::string text = without_line_prefixes(decode_text(head + tail));
  const LogOrigin origin = origin_of(matches[0].rule->id, text);
  for (const Match& match : matches) {
    // What merely follows from a cause would only distract from it.
    const bool follows =
        match.rank == Rank::nothing_profiled || match.rank == Rank::follow_on || match.rank == Rank::exit;
    if (!log.findings.empty() && (follows || log.findings.size() == kMostFindings)) continue;
    log.findings.push_back(explain_outcome(rules, outcome_of(match), {platform, origin.tool}));
    log.findings.back().line = match.line;
  }
  if (matches[0].rule->only_warns) return log;

  Finding& root = log.findings[0];
  if (const Strings kernels = available_kernels(text);
      !kernels.empty() && root.category == Category::no_kernels) {
    constexpr std::size_t kKernelsShown = 8;
    root.cause = {say("The kernel filter matched none of the program's kernels.")};
    root.fixes = {
        say("Give -k one of the names that ncu lists: {}. It matches a function's name exactly, with no "
            "template arguments, unless you write `regex:` in front and add --kernel-name-base demangled.",
            abbreviate(kernels, kKernelsShown))};
  }
  log.verdict = Verdict::of(root.category);
  const Backend* framework =
      origin.tool.empty() && matches[0].rule->next != NextStep::none ? failed_framework_in(matches) : nullptr;
  log.next_command =
      framework == nullptr
          ? next_command(rules, matches[0], origin)
          : fmt::format("metric-bisect diagnose --profiler {} -- python3 YOUR_SCRIPT", framework->name);
  return log;
}

}  // namespace metric_bisect
