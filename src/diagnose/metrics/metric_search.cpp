#include "diagnose/metrics/metric_search.h"

#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/metrics/stage_oracle.h"
#include "profilers/backend.h"

namespace metric_bisect {

namespace {

Answer blame(const Inquiry& inquiry, const Outcome& outcome) {
  return {.findings = {finding_for(inquiry, outcome)}};
}

Answer blame_device(const Inquiry& inquiry, const DeviceFailure& failure) {
  Answer answer = blame(inquiry, failure.outcome);
  Messages& fixes = answer.findings[0].fixes;
  fixes.insert(fixes.begin(), say("Device {} fails where device {} passes. Leave it out of --device.",
                                  std::to_string(failure.device), std::to_string(inquiry.target.devices[0])));
  return answer;
}

Answer blame_rerun(const Inquiry& inquiry, Outcome own) {
  own.category = Category::setup;
  Answer answer = blame(inquiry, own);
  answer.findings[0].signature = {kFailsWhenRerun};
  answer.findings[0].cause = {
      say("The program ended well the first time, and has failed in each run since, even with no profiler. "
          "So it is our running it again that breaks it, as when its output exists already.")};
  answer.findings[0].fixes = {
      say("Make it safe to run again, for example with a script that first removes its output, and diagnose "
          "that.")};
  return answer;
}

Answer blame_program(const Inquiry& inquiry, const ControlOutcomes& outcomes) {
  Outcome own = outcomes.alone;
  own.category = Category::application;
  Answer answer = blame(inquiry, own);
  answer.findings[0].cause = {say("The program fails with no profiler at all.")};
  // A rule's id starts with the name of the profiler that it is for.
  for (const Backend* backend : all_backends()) {
    if (!backend->command_line || !is_rule_of(own.signature.rule, backend->name)) continue;
    answer.findings[0].category = Category::setup;
    answer.findings[0].cause = {
        say("The program starts {} itself, so its options cannot be changed from outside.", backend->title)};
    answer.findings[0].fixes = {say(
        "Give the command that the script runs: metric-bisect diagnose -- {} OPTIONS ./app", backend->name)};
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
    finding.cause.insert(
        finding.cause.begin(),
        say("Unrelated single metrics all fail this way, so the cause is the machine and not the metrics."));
    return finding;
  }
  finding.category = rule->when_all_fail.at(code);
  finding.cause = {
      say("Unrelated single metrics all fail this way, so the cause is the machine. Most likely {}; no probe "
          "here can prove that.",
          meaning_of(finding.category))};
  finding.fixes = inquiry.rules.fixes_for({}, finding.category, inquiry.setting);
  if (finding.category == Category::permission) {
    Message confirm = say("To confirm it, run the same as root:").with_command({"sudo"});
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
      return controls.fails_only_when_rerun ? blame_rerun(inquiry, outcomes.alone)
                                            : blame_program(inquiry, outcomes);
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

namespace {

Answer blame_changed_machine(const Inquiry& inquiry, const Outcome& outcome) {
  inquiry.executor.distrust_recent_failures();
  Answer answer{
      .findings = {finding_for(inquiry, outcome)},
      .notes = {
          say("A control that passed at the start failed when it was repeated, so no metric is blamed.")}};
  if (names_a_cause_besides_metrics(outcome.category)) return answer;
  if (concerns_metrics(outcome.category)) answer.findings[0].category = Category::unknown;
  answer.stop = {StopReason::machine_changed};
  return answer;
}

// One bad metric should not cost its whole section. So each section, pattern or the like that fails alone is
// searched again as the metrics that it stands for.
Answer with_failing_items_opened(const Inquiry& inquiry, const Request& request, const Controls& controls,
                                 Answer answer) {
  if (!answer.plan || !request.keep_together.empty()) return answer;
  Strings names;
  for (const Metric metric : request.order) names.push_back(inquiry.metrics[metric]);
  std::vector<Exclusion> opened;
  Messages notes;
  for (const Exclusion& excluded : answer.plan->excluded) {
    Strings members;
    answer.stop = stop_of(
        [&] { members = inquiry.profiler.metrics_in(inquiry.items_of(Strings{excluded.metric}).front()); });
    if (answer.stop) return answer;
    if (members.empty()) continue;
    opened.push_back(excluded);
    notes.push_back(say("{} fails as a whole, so it was opened into its {}.", excluded.metric,
                        count_of(members.size(), "metric")));
    std::erase(names, excluded.metric);
    append(names, members);
  }
  if (opened.empty()) return answer;

  inquiry.executor.add_items(names);
  std::sort(names.begin(), names.end());
  Answer finer = search_stages(inquiry, {.order = positions_of(names, inquiry.metrics).list()}, controls, {});
  // Where its metrics all work, the fault lies in the item itself, and its own finding stands.
  const bool blames_metrics =
      std::any_of(finer.findings.begin(), finer.findings.end(), [&](const Finding& found) {
        const Strings set = minimal_set_of(found);
        return !set.empty() && !names_of_kind(inquiry.items_of(set), ItemKind::metric).empty();
      });
  if (!finer.plan) {
    answer.stop = finer.stop;
    return answer;
  }
  if (!blames_metrics) finer.findings = answer.findings;
  for (Exclusion& item : opened) finer.plan->excluded.push_back({item.metric, ExclusionReason::opened});
  append(finer.notes, notes);
  return finer;
}

}  // namespace

Answer search_the_metrics(const Inquiry& inquiry, const Request& request, const Baseline& baseline,
                          const std::optional<Outcome>& typed, const std::optional<Solution>& configured) {
  Controls controls = run_controls(inquiry, last_stage(inquiry.target, inquiry.profiler), baseline);
  controls.typed = typed;
  if (std::optional<Answer> answer = answer_from_controls(inquiry, controls)) {
    // The user will mend the machine and run this again.
    if (!answer->broken) inquiry.executor.distrust_recent_failures();
    if (configured) {
      for (Finding& finding : findings_so_far(inquiry, *configured).findings)
        answer->findings.push_back(std::move(finding));
    }
    return *answer;
  }
  return search_after_controls(inquiry, request, controls, configured);
}

Answer search_after_controls(const Inquiry& inquiry, const Request& request, const Controls& controls,
                             const std::optional<Solution>& configured) {
  try {
    Answer answer = with_failing_items_opened(inquiry, request, controls,
                                              search_stages(inquiry, request, controls, configured));
    if (answer.findings.empty() && !answer.broken && !answer.stop && controls.typed &&
        controls.typed->failed()) {
      answer.findings.push_back(finding_for(inquiry, *controls.typed));
      answer.notes.push_back(
          say("Your command fails, but the metrics listed here pass together. The plan avoids whatever else "
              "it asks for."));
    }
    return answer;
  } catch (const MachineChanged& change) {
    return blame_changed_machine(inquiry, change.outcome);
  }
}

}  // namespace metric_bisect
