#include "diagnose/check.h"

#include "diagnose/findings.h"
#include "diagnose/metrics/stage_oracle.h"
#include "diagnose/metrics/stages.h"

namespace metric_bisect {
namespace {

Outcome whatever_its_passes(Outcome outcome) {
  if (outcome.shows({kTooManyPasses})) return {.replay_passes = outcome.replay_passes};
  return outcome;
}

// A search under a limit on passes would pack the list, and only its faults are wanted.
class UnlimitedOracle : public StageOracle {
 public:
  explicit UnlimitedOracle(const Inquiry& inquiry) : StageOracle(inquiry, Stage::configuration, {}) {}

  std::vector<Outcome> run(const std::vector<MetricSet>& sets, Step step) override {
    std::vector<Outcome> outcomes = StageOracle::run(sets, step);
    for (Outcome& outcome : outcomes) outcome = whatever_its_passes(std::move(outcome));
    return outcomes;
  }
};

Finding crowded_finding(const Inquiry& inquiry, const MetricSet& set, const Outcome& outcome) {
  Finding finding = finding_for(inquiry, outcome);
  finding.cause = {say("{} that each fit the limit need {} together, among them {}.",
                       count_of(set.size(), "metric"),
                       count_of(static_cast<std::size_t>(outcome.replay_passes.value_or(0)), "pass"),
                       inquiry.metrics[set.front()])};
  finding.fixes = {say("`group` splits them.")};
  return finding;
}

// Adds the group's metrics that need too many passes alone. Gives a finding if the others do together.
std::optional<Finding> hold_to_pass_limit(const Inquiry& inquiry, const Group& group, Faults& faults) {
  if (Outcome{.replay_passes = group.replay_passes}.succeeded_within(inquiry.job.max_passes)) return {};
  StageOracle oracle(inquiry, Stage::configuration, {});
  std::vector<MetricSet> singles;
  for (const Metric metric : group.metrics) singles.push_back({metric});
  const std::vector<Outcome> outcomes = oracle.run(singles, Step::isolation);
  MetricSet rest;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].failed()) {
      faults.alone[group.metrics[i]] = outcomes[i];
    } else {
      rest.push_back(group.metrics[i]);
    }
  }
  if (rest.size() < 2) return {};
  const Outcome together = oracle.run({rest}, Step::proof).front();
  return together.shows({kTooManyPasses}) ? std::optional(crowded_finding(inquiry, rest, together))
                                          : std::nullopt;
}

Answer faults_of_configuration(const Inquiry& inquiry, const MetricSet& set, const Outcome& failure) {
  const Items items = inquiry.items_of(inquiry.metrics);
  UnlimitedOracle oracle(inquiry);
  Solution solution = search(oracle, {.items = items,
                                      .order = set.list(),
                                      .already_run = {{set, whatever_its_passes(failure)}},
                                      .first_only = inquiry.job.first_only,
                                      .steadiness = Steadiness::steady,
                                      .heuristics = inquiry.job.heuristics});
  std::vector<Finding> crowded;
  for (const Group& group : solution.groups.value_or(std::vector<Group>{})) {
    if (const auto finding = hold_to_pass_limit(inquiry, group, solution.faults)) crowded.push_back(*finding);
  }
  Answer answer = answer_of(inquiry, solution, Stage::configuration);
  // The plan's groups may be over the limit on passes.
  answer.plan.reset();
  answer.findings.insert(answer.findings.end(), crowded.begin(), crowded.end());
  return answer;
}

// The set has failed, so the answer stands even where the budget leaves no room to say why.
Answer faults_within_budget(const Inquiry& inquiry, const MetricSet& set, const Outcome& failure) {
  Answer answer;
  try {
    answer = faults_of_configuration(inquiry, set, failure);
  } catch (const Stopped& stopped) {
    answer.stop = stopped.stop;
  }
  if (answer.stop &&
      (answer.stop->reason == StopReason::probe_budget || answer.stop->reason == StopReason::time_budget)) {
    answer.notes.push_back(say("The budget ran out, so more metrics may be at fault than are named."));
    answer.stop.reset();
  }
  if (answer.findings.empty() && !answer.stop) answer.findings = {finding_for(inquiry, failure)};
  return answer;
}

Answer check_set(const Inquiry& inquiry, const MetricSet& set) {
  const auto probe = [&](Stage stage) {
    const Recipe recipe{.stage = stage, .items = inquiry.items_of(set)};
    return inquiry.executor.run_all(inquiry.profiler, {{recipe}}, Step::whole_list).front().outcome;
  };
  const Stage stage = last_stage(inquiry.target, inquiry.profiler);
  Outcome outcome;
  for (int run = 0; run < inquiry.job.repeat && outcome.succeeded(); ++run) outcome = probe(stage);
  if (outcome.succeeded())
    return answer_of(inquiry, {.groups = std::vector<Group>{{set, outcome.replay_passes}}}, stage);
  if (!outcome.failed()) return {.stop = Stop{StopReason::command_could_not_tell}};

  if (inquiry.profiler.abilities().configures && !names_a_cause_besides_metrics(outcome.category)) {
    const Outcome configured = stage == Stage::configuration ? outcome : probe(Stage::configuration);
    if (configured.failed()) return faults_within_budget(inquiry, set, configured);
  }
  if (set.size() == 1 && concerns_metrics(outcome.category))
    return answer_of(inquiry, {.faults = {.alone = {{set.front(), outcome}}}}, stage);
  Finding finding = finding_for(inquiry, outcome);
  if (outcome.category == Category::bad_metric)
    finding.nearest = nearest_names(inquiry, names_of(set, inquiry.metrics));
  finding.fixes.push_back(say("Run the same with `diagnose` in place of `check` to find the cause."));
  return {.findings = {finding}};
}

std::vector<MetricSet> sets_to_check(const Inquiry& inquiry) {
  std::vector<MetricSet> sets;
  for (const Strings& group : inquiry.job.proposed_groups)
    sets.push_back(positions_of(resolve_names(group, inquiry.profiler.catalog()), inquiry.metrics));
  std::erase(sets, MetricSet{});
  return sets.empty() ? std::vector{first_metrics(inquiry.metrics.size())} : sets;
}

}  // namespace

Answer check(const Inquiry& inquiry) {
  Answer all;
  for (const MetricSet& set : sets_to_check(inquiry)) {
    Answer answer;
    try {
      answer = check_set(inquiry, set);
    } catch (const Stopped& stopped) {
      answer.stop = stopped.stop;
    }
    all.findings.insert(all.findings.end(), answer.findings.begin(), answer.findings.end());
    append(all.notes, answer.notes);
    all.stop = answer.stop;
    if (all.stop) break;
    if (all.plan && answer.plan) all.plan->groups.push_back(answer.plan->groups.front());
    if (!all.plan) all.plan = answer.plan;
  }
  if (all.stop || !all.findings.empty()) all.plan.reset();
  return all;
}

}  // namespace metric_bisect
