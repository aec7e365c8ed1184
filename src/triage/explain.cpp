#include "triage/explain.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "base/text_decoder.h"
#include "model/kernel_name.h"
#include "profilers/backend.h"
#include "profilers/observation.h"
#include "rules/advice.h"
#include "rules/log_text.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kKeptLogBytes = 65536;
constexpr std::size_t kMostFindings = 20;
constexpr std::size_t kLongestLastLine = 220;
constexpr const char* kGiveTheWholeLog =
    "Give the whole log, or put `metric-bisect diagnose --` in front of the command.";

// Which profiler printed the log, and the command that it ran if the log says.
struct LogOrigin {
  std::string tool;
  std::string command;
};

LogOrigin origin_of(const std::string& rule_id, const std::string& text) {
  static const auto marks = [] {
    std::map<std::string, RE2> by_tool;
    for (const Backend* backend : all_backends()) {
      if (backend->command_line)
        by_tool.try_emplace(std::string(backend->name), backend->command_line->log_pattern, RE2::Latin1);
    }
    return by_tool;
  }();
  LogOrigin origin;
  for (const auto& [tool, mark] : marks) {
    const bool has_mark = mark.NumberOfCapturingGroups() > 0 ? RE2::PartialMatch(text, mark, &origin.command)
                                                             : RE2::PartialMatch(text, mark);
    if (is_rule_of(rule_id, tool) || (has_mark && origin.tool.empty())) origin.tool = tool;
  }
  return origin;
}

Finding without_evidence(const std::string& text) {
  const std::string_view rest = trim(text);
  Finding finding{.category = Category::unknown, .signature = {"no-evidence"}};
  if (rest.empty()) {
    finding.cause = {say("This file is empty.")};
    finding.fixes = {say("Save both of the profiler's streams, with `>FILE 2>&1`.")};
  } else {
    finding.cause = {
        say("No line shows a failure, and none shows that a profiler finished. The run may have hung or been "
            "ended.")};
    finding.fixes = {say("{}", kGiveTheWholeLog)};
    finding.message = "it ends with: " + printable(rest.substr(rest.find_last_of("\r\n") + 1));
  }
  return finding;
}

// Whether a profiler printed its results after every line that looks like an error.
bool ends_well(const RuleBase& rules, const std::string& text) {
  std::size_t end = 0;
  for (const int pattern : rules.matching(text)) {
    if (!rules.patterns()[static_cast<std::size_t>(pattern)].rule->ends_run) continue;
    re2::StringPiece found;
    while (rules.compiled(pattern).Match(text, end, text.size(), RE2::UNANCHORED, &found, 1) &&
           !found.empty())
      end = static_cast<std::size_t>(found.data() - text.data()) + found.size();
  }
  if (end == 0) return false;
  Classifier rest(rules);
  rest.feed(std::string_view(text).substr(std::min(text.find('\n', end), text.size())));
  std::vector<Match> later = rest.finish();
  later.insert(later.end(), rest.suspicious_lines().begin(), rest.suspicious_lines().end());
  return std::all_of(later.begin(), later.end(),
                     [](const Match& match) { return match.rule->only_warns || match.code == kInAWarning; });
}

void offer_listed_kernels(const std::string& text, Finding& finding) {
  constexpr std::size_t kKernelsShown = 8;
  const Strings kernels = available_kernels(text);
  if (kernels.empty()) return;
  finding.cause = {say("The kernel filter matched none of the program's kernels.")};
  finding.fixes = {
      say("Give -k one of the names that ncu lists: {}. It matches a function's name exactly, with no "
          "template arguments, unless you write `regex:` in front and add --kernel-name-base demangled.",
          abbreviate(kernels, kKernelsShown))};
}

// The users of nsys and of a framework's profiler want a timeline, and our own trace needs neither.
// Returns its command, or nothing where it would not help.
std::string offer_timeline(const std::string& tool, Finding& finding) {
  const Backend* backend = backend_named(tool);
  const bool is_crash = finding.category == Category::crash;
  // A crash may leave no sign of the profiler.
  const bool gives_timeline =
      backend == nullptr ? is_crash : backend->is_framework || !command_line_of(*backend).has_table;
  const bool is_profilers_fault =
      !names_a_cause(finding.category) || finding.category == Category::no_kernels;
  if (!gives_timeline || !is_profilers_fault) return {};
  std::string command =
      fmt::format("metric-bisect collect --timeline timeline.json -- {}",
                  backend != nullptr && backend->is_framework ? "python3 YOUR_SCRIPT" : "./app");
  // A crash's last fix is its category's, which only says how to learn more.
  finding.fixes.insert(
      finding.fixes.end() - (is_crash && !finding.fixes.empty() ? 1 : 0),
      say("For a timeline of the kernels, with no operators or stacks, turn {} off and run: {}",
          backend == nullptr ? "the profiler" : backend->title, command));
  return command;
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

void LogReader::feed(std::string_view bytes) {
  classifier_.feed(bytes);
  open_runs_.feed(bytes);
  const std::size_t room = std::min(kKeptLogBytes - head_.size(), bytes.size());
  head_ += bytes.substr(0, room);
  tail_ += bytes.substr(std::max(room, bytes.size() - std::min(bytes.size(), kKeptLogBytes)));
  // An even number of bytes goes, so that UTF-16 stays in step.
  tail_.erase(0, (tail_.size() - std::min(tail_.size(), kKeptLogBytes)) & ~std::size_t{1});
}

// The lines that keep a log from being called ok, where no rule has found a failure.
std::vector<Match> LogReader::unexplained_lines() const {
  std::vector<Match> lines = classifier_.suspicious_lines();
  if (classifier_.has_sign_of_success())
    std::erase_if(lines, [](const Match& match) { return match.code == kInAWarning; });
  return lines;
}

Finding LogReader::finding_for(const Match& match, const Setting& setting) const {
  Outcome outcome = outcome_of(match);
  outcome.message = secrets_.masked(std::move(outcome.message));
  Finding finding = explain_outcome(rules_, outcome, setting);
  finding.line = match.line;
  // An explanation is never redacted, so it needs no second wording.
  for (Message& fix : finding.fixes) fix.public_sentence = fix.sentence;
  return finding;
}

LogExplanation LogReader::finish(const std::string& path) {
  LogExplanation log = by_the_rules(path);
  const std::string start = open_runs_.finish();
  if (!log.verdict.is_ok() || start.empty()) return log;
  std::string line;
  TerminalFilter().append(start, line);
  log.verdict = Verdict::of(Category::unknown);
  log.findings.insert(
      log.findings.begin(),
      {.category = Category::unknown,
       .signature = {"unfinished"},
       .message = "it began with: " + secrets_.masked(printable(line)),
       .cause = {say("One process or run finished, and another did not. It may have hung or been ended.")},
       .fixes = {say("{}", kGiveTheWholeLog)}});
  return log;
}

LogExplanation LogReader::by_the_rules(const std::string& path) {
  std::vector<Match> matches = classifier_.finish();
  const auto only_warns = [](const Match& match) { return match.rule->only_warns; };
  if (std::all_of(matches.begin(), matches.end(), only_warns)) {
    const std::vector<Match> unexplained = unexplained_lines();
    matches.insert(matches.begin(), unexplained.begin(), unexplained.end());
  }
  LogExplanation log{.path = path};
  if (matches.empty() && classifier_.has_sign_of_success()) return log;
  // A warning that the run got past explains no failure that came after it.
  std::stable_partition(matches.begin(), matches.end(),
                        [&](const Match& match) { return !only_warns(match); });

  const std::string text = without_line_prefixes(decode_text(head_ + tail_));
  LogOrigin origin = origin_of(matches.empty() ? "" : matches[0].rule->id, text);
  const Backend* framework = origin.tool.empty() ? failed_framework_in(matches) : nullptr;
  const Setting setting = setting_from(
      classifier_.clues(), {platform_, framework == nullptr ? origin.tool : std::string(framework->name)});
  if (setting.tool == "nsys") origin.tool = setting.tool;

  for (const Match& match : matches) {
    // What merely follows from a cause would only distract from it.
    const bool follows =
        match.rank == Rank::nothing_profiled || match.rank == Rank::follow_on || match.rank == Rank::exit;
    if (log.findings.empty() || (!follows && log.findings.size() < kMostFindings))
      log.findings.push_back(finding_for(match, setting));
  }
  if (matches.empty()) {
    log.findings = {without_evidence(text)};
    log.findings[0].message = clip(secrets_.masked(log.findings[0].message), kLongestLastLine);
  } else if (only_warns(matches[0]) || (matches[0].rank >= Rank::stray && ends_well(rules_, text))) {
    return log;
  }

  Finding& root = log.findings[0];
  log.verdict = Verdict::of(root.category);
  add_clues(classifier_.clues(), root);
  if (root.category == Category::no_kernels) offer_listed_kernels(text, root);
  const std::string timeline = offer_timeline(setting.tool, root);
  if (root.category == Category::crash && !timeline.empty()) {
    log.next_command = timeline;
  } else if (framework != nullptr && matches[0].rule->next != NextStep::none) {
    log.next_command =
        fmt::format("metric-bisect diagnose --profiler {} -- python3 YOUR_SCRIPT", framework->name);
  } else if (!matches.empty()) {
    origin.command = secrets_.masked(std::move(origin.command));
    log.next_command = next_command(rules_, matches[0], origin);
  }
  return log;
}

}  // namespace metric_bisect
