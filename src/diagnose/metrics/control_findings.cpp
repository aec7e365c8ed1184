#include "diagnose/metrics/control_findings.h"

#include <algorithm>

#include "diagnose/findings.h"
#include "profilers/backend.h"

namespace metric_bisect {
namespace {

Answer blame(const Inquiry& inquiry, const Outcome& outcome) {
  return {.findings = {finding_for(inquiry, outcome)}};
}

Answer blame_device(const Inquiry& inquiry, const DeviceFailure& failure) {
  Answer answer = blame(inquiry, failure.outcome);
  Messages& fixes = answer.findings[0].fixes;
  fixes.insert(fixes.begin(), say(Say::leave_device_out, std::to_string(failure.device),
                                  std::to_string(inquiry.target.devices[0])));
  return answer;
}

Answer blame_program(const Inquiry& inquiry, const ControlOutcomes& outcomes) {
  Outcome own = outcomes.alone;
  own.category = Category::application;
  Answer answer = blame(inquiry, own);
  answer.findings[0].cause = {say(Say::program_fails_alone)};
  // A rule's id starts with the name of the profiler that it is for.
  for (const Backend* backend : all_backends()) {
    if (!backend->command_line || !is_rule_of(own.signature.rule, backend->name)) continue;
    answer.findings[0].category = Category::setup;
    answer.findings[0].cause = {say(Say::profiler_inside_program, backend->title)};
    answer.findings[0].fixes = {say(Say::give_profiler_command, backend->name)};
  }
  for (const Outcome& builtin : outcomes.builtin) {
    if (builtin.failed() && concerns_machine(builtin.category))
      answer.findings.push_back(finding_for(inquiry, builtin));
  }
  return answer;
}

Answer blame_named_cause(const Inquiry& inquiry, const std::vector<Outcome>& singles) {
  const auto named = std::find_if(singles.begin(), singles.end(), [](const Outcome& outcome) {
    return outcome.failed() && names_a_cause_besides_metrics(outcome.category);
  });
  INVARIANT(named != singles.end());
  return blame(inquiry, *named);
}

// Whatever its message says, a failure that every metric gives is not about one of them.
Answer quote_first_failure(const Inquiry& inquiry, const std::vector<Outcome>& singles) {
  const auto failed =
      std::find_if(singles.begin(), singles.end(), [](const Outcome& outcome) { return outcome.failed(); });
  if (failed == singles.end()) return {};
  Outcome first = *failed;
  if (concerns_metrics(first.category)) first.category = Category::internal;
  return blame(inquiry, first);
}

// Some codes mean little alone, and much when every program and metric gives them.
Finding as_machine_fault(const Inquiry& inquiry, Finding finding) {
  const Rule* rule = inquiry.rules.find(finding.signature.rule);
  const std::string code = finding.signature.code.substr(finding.signature.code.rfind(':') + 1);
  if (rule == nullptr || !rule->when_all_fail.contains(code)) {
    finding.cause.insert(finding.cause.begin(), say(Say::machine_fails_all));
    return finding;
  }
  finding.category = rule->when_all_fail.at(code);
  finding.cause = {say(Say::machine_fails_all_likely, meaning_of(finding.category))};
  finding.fixes = inquiry.rules.fixes_for({}, finding.category, inquiry.setting);
  if (finding.category == Category::permission) {
    Message confirm{.kind = Say::confirm_as_root, .command = {"sudo"}};
    append(confirm.command, inquiry.job.invocation);
    finding.fixes.insert(finding.fixes.begin(), confirm);
  }
  return finding;
}

}  // namespace

std::optional<Answer> answer_from_controls(const Inquiry& inquiry, const Controls& controls) {
  const ControlOutcomes& outcomes = controls.outcomes;
  switch (decide(outcomes)) {
    case Conclusion::search_the_metrics:
      if (controls.other_device) return blame_device(inquiry, *controls.other_device);
      return std::nullopt;
    case Conclusion::machine_stops_program:
      return blame(inquiry, outcomes.alone);
    case Conclusion::program_fails_alone:
      return blame_program(inquiry, outcomes);
    case Conclusion::profiling_breaks_program: {
      const SingleTrial& first = controls.singles.at(Stage::program).front();
      return Answer{.broken = BrokenRun{{first.metric}, first.outcome}};
    }
    case Conclusion::trace_names_the_cause:
      return blame(inquiry, outcomes.trace);
    case Conclusion::a_control_names_the_cause:
      return blame_named_cause(inquiry, outcomes.singles);
    case Conclusion::machine_fails_all: {
      Answer answer = quote_first_failure(inquiry, outcomes.singles);
      // The configuration stage involves no machine.
      if (controls.stage != Stage::configuration)
        answer.findings[0] = as_machine_fault(inquiry, answer.findings[0]);
      return answer;
    }
    case Conclusion::cannot_tell_apart:
      break;
  }
  Answer answer = quote_first_failure(inquiry, outcomes.singles);
  answer.stop = {StopReason::every_control_failed, {count_of(outcomes.singles.size(), "metric")}};
  return answer;
}

}  // namespace metric_bisect
