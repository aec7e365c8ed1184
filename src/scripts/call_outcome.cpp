#include "scripts/call_outcome.h"

#include <re2/re2.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/installation.h"
#include "model/metric_name.h"
#include "probing/executor.h"
#include "profilers/external.h"
#include "profilers/observation.h"
#include "rules/classifier.h"

namespace metric_bisect {
namespace {

// The program prints to the same place, and may say anything.
std::string profilers_own_lines(const std::string& output) {
  Strings lines = split(output, "\n");
  std::erase_if(lines, [](const std::string& line) { return !contains(line, "=="); });
  return join(lines, "\n") + "\n";
}

// Asks nothing if the call's profiler cannot be opened.
void ask_profiler(const Job& job, const RuleBase& rules, const std::function<void(const Profiler&)>& ask) {
  try {
    Runner runner(job.target.launcher);
    Target target = job.target;
    ask(*open_profiler(target, tools_for(job, rules, runner)));
  } catch (const Blocked&) {
    return;
  } catch (const UserError&) {
    return;
  }
}

// Empty if the profiler cannot list its metrics.
const Catalog& catalog_for(const Job& job, const RuleBase& rules) {
  static std::map<std::string, Catalog> by_program;
  const auto [entry, is_new] =
      by_program.try_emplace(job.target.profiler_path + ":" + environment_variable("PATH"));
  Catalog& catalog = entry->second;
  if (is_new) ask_profiler(job, rules, [&](const Profiler& profiler) { catalog = profiler.catalog(); });
  return catalog;
}

// ncu ends well when it lacks a metric. It prints n/a, or nothing if the values go to a report.
Outcome check_named_metrics(const TypedCommand& command, const std::string& output, const Job& job,
                            const RuleBase& rules) {
  for (const auto& name : split(join(command.values_of("metrics"), ","), ",")) {
    if (!contains(name, "__") || contains(name, ":") || is_only_ncus(name)) continue;
    bool has_no_value =
        RE2::PartialMatch(output, RE2(RE2::QuoteMeta(name) + R"([^\n]*\bn/a\b|"n/a")", RE2::Latin1));
    if (!contains(output, name) && job.target.typed_command.size() > 1) {
      const Catalog& catalog = catalog_for(job, rules);
      has_no_value = has_no_value || (!catalog.empty() && !catalog.knows(name) && !catalog.has_base(name));
    }
    if (has_no_value)
      return failure(Category::bad_metric, {kNoValue}, "the run ended cleanly, with no value for " + name);
  }
  return {};
}

// Times and process ids differ from one run to the next.
std::string without_numbers(std::string text) {
  static const RE2 number(R"(0x[[:xdigit:]]+|\d+|\.\.\.$)", RE2::Latin1);
  RE2::GlobalReplace(&text, number, "");
  return text;
}

// The profiler passes on only a status, so the program's own line tells one of its failures from another.
bool program_said_the_same(const Finding& finding, const std::string& output) {
  const bool was_silent = finding.signature.rule == "signal" || finding.message.starts_with("exit status ");
  const std::string line = without_numbers(finding.message);
  const Strings lines = split(output, "\r\n");
  return finding.category == Category::application &&
         (was_silent || std::any_of(lines.begin(), lines.end(), [&](const std::string& each) {
            return contains(without_numbers(printable(each)), line);
          }));
}

}  // namespace

Outcome outcome_of_call(const RecordedCall& call, const Job& job, const RuleBase& rules) {
  const std::string& output = call.result.output;
  const Observation observation{{call.result.ending, job.timeout.value_or(0), output},
                                classify(rules, output)};
  const std::optional<ProfilerCommand> command = profiler_command_in(call.words);
  const bool is_nsys = command && command->backend->kind == ProfilerKind::nsys;
  // nsys ends the program at the end of its capture, and passes that signal on.
  const Ending ending = seen_through_shell(call.result.ending);
  const bool is_meant = call.result.lost_its_reader ||
                        (is_nsys && ending.kind == Ending::Kind::signalled &&
                         (ending.code == SIGTERM || ending.code == SIGKILL) &&
                         (command->parts.has("capture-range") || command->parts.has("duration")));
  if (!ending.succeeded() && !is_meant) return failure_of(observation);

  static const RE2 complaint(
      R"(==ERROR==|== Error:|No (?:kernels|ranges|events/metrics) were profiled|No CUDA application)",
      RE2::Latin1);
  if (const std::string own = profilers_own_lines(output); RE2::PartialMatch(output, complaint))
    return failure_of_text(rules, RE2::PartialMatch(own, complaint) ? own : output);
  const Strings named = split(command ? join(command->parts.values_of("metrics"), ",") + "," +
                                            join(command->parts.values_of("events"), ",")
                                      : "",
                              ",");
  for (const Match& match : observation.matches) {
    // A warning about a section's metric is usual, and one about a metric that the user named is a failure.
    const bool is_about_named = std::any_of(
        named.begin(), named.end(), [&](const std::string& name) { return contains(match.text, name); });
    if (concerns_metrics(match.category) && contains(match.text, "==") && is_about_named &&
        !match.rule->only_warns)
      return outcome_of(match);
    if (is_nsys && is_rule_of(match.rule->id, "nsys") && !match.rule->only_warns &&
        match.rule->id != "nsys-importer-missing")
      return outcome_of(match);
  }
  if (const std::optional<Outcome> fault = is_nsys ? std::nullopt : fault_in(observation.matches))
    return *fault;
  return command && !call.result.lost_its_reader ? check_named_metrics(command->parts, output, job, rules)
                                                 : Outcome{};
}

bool has_left_empty_report(const RecordedCall& call, const Job& job, const RuleBase& rules) {
  if (!makes_timelines(backend_of(job.target))) return false;
  bool is_empty = false;
  ask_profiler(job, rules, [&](const Profiler& profiler) {
    const ExternalProfiler* program = profiler.as_program();
    is_empty = program != nullptr && program->has_left_empty_report(call.result.output);
  });
  return is_empty;
}

bool repeats(const Report& diagnosis, const Outcome& failure, const std::string& output,
             const RuleBase& rules) {
  const std::vector<Match> in_output = classify(rules, output);
  const auto is_alike = [&](const Outcome& outcome) {
    // A file that the script has removed gives a failure of these categories too, so there the rule must
    // agree.
    const bool category_is_enough = failure.category != Category::application &&
                                    failure.category != Category::setup &&
                                    failure.category != Category::unknown;
    return outcome.shows(failure.signature) || outcome.shows({kSlipInCommand}) ||
           (outcome.failed() && outcome.category == failure.category && category_is_enough);
  };
  const std::vector<Finding>& findings = diagnosis.findings;
  // Neither the words of a command nor a blocked profiler depend on the script's files.
  const auto explains_it = [&](const Finding& finding) {
    // The program's own message and the profiler's may come in either order.
    const auto is_its_line = [&](const Match& match) { return outcome_of(match).shows(finding.signature); };
    return std::any_of(in_output.begin(), in_output.end(), is_its_line) || is_alike(outcome_of(finding)) ||
           diagnosis.probes.empty() ||
           (finding.as<BadOptions>() != nullptr && failure.category == Category::setup);
  };
  const auto may_lack_files = [&](const Finding& finding) {
    return finding.as<GeneralFault>() != nullptr && !program_said_the_same(finding, output) &&
           (finding.category == Category::application || finding.category == Category::setup);
  };
  if (std::any_of(findings.begin(), findings.end(), explains_it)) return true;
  return std::none_of(findings.begin(), findings.end(), may_lack_files) &&
         std::any_of(diagnosis.probes.begin(), diagnosis.probes.end(),
                     [&](const ProbeRecord& probe) { return is_alike(probe.outcome); });
}

}  // namespace metric_bisect
