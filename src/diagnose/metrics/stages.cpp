#include "diagnose/metrics/stages.h"

#include <algorithm>

#include "base/error.h"
#include "diagnose/findings.h"
#include "diagnose/metrics/controls.h"
#include "diagnose/metrics/stage_oracle.h"

namespace metric_bisect {
namespace {

// For `group` the pass limit is the task, and no fault. With --first there are no groups to show it by.
bool pass_limit_is_a_fault(const Job& job) { return job.task != Task::group || job.first_only; }

Answer describe(const Inquiry& inquiry, const Solution& solution, Stage stage) {
  Answer answer = answer_of(inquiry, solution, stage);
  if (!pass_limit_is_a_fault(inquiry.job))
    std::erase_if(answer.findings,
                  [](const Finding& finding) { return finding.signature.rule == kTooManyPasses; });
  const auto lacks_count = [](const PlanGroup& group) { return !group.replay_passes; };
  if (inquiry.job.max_passes && answer.plan &&
      std::any_of(answer.plan->groups.begin(), answer.plan->groups.end(), lacks_count))
    answer.notes.push_back(
        say("--max-passes could not be checked, because the profiler did not say how many passes it made."));
  return answer;
}

class StagedSearch {
 public:
  StagedSearch(const Inquiry& inquiry, const Request& request, const Controls& controls)
      : inquiry_(inquiry),
        job_(inquiry.job),
        request_(request),
        controls_(controls),
        items_(inquiry.items_of(inquiry.metrics)),
        problem_{.items = items_,
                 .order = request.order,
                 .keep_together = request.keep_together,
                 .first_only = job_.first_only,
                 .limits_passes = job_.max_passes.has_value(),
                 .explain_pass_limit = pass_limit_is_a_fault(job_),
                 .repeat = job_.repeat,
                 .heuristics = job_.heuristics} {
    for (const Metric metric : MetricSet(request.order)) {
      if (inquiry.profiler.catalog().is_device_level(inquiry.metrics[metric]))
        problem_.device_level.push_back(metric);
    }
    for (const Strings& group : job_.proposed_groups)
      problem_.proposed_groups.push_back(positions_of(group, inquiry.metrics));
  }

  Solution configure() const { return search_stage(Stage::configuration); }

  Answer run(const std::optional<Solution>& configured) {
    Solution earlier;
    if (inquiry_.profiler.abilities().configures) {
      earlier = configured ? *configured : configure();
      if (controls_.stage == Stage::configuration || !narrow_problem_to(earlier))
        return describe(inquiry_, earlier, Stage::configuration);
    }
    try {
      return collect(earlier);
    } catch (const Stopped& stopped) {
      Answer answer = findings_so_far(inquiry_, earlier);
      answer.stop = stopped.stop;
      return answer;
    }
  }

 private:
  Answer collect(const Solution& earlier) {
    const bool widened = widen_if_needed();
    // These very metrics work on a few launches, so it is the other launches that the program does not
    // survive.
    if (widened && controls_.typed && program_died(*controls_.typed))
      return {.broken = broken_run(names_of(MetricSet(problem_.order), inquiry_.metrics), *controls_.typed)};
    if (controls_.typed && request_.typed_is_exact)
      problem_.already_run.emplace_back(MetricSet(problem_.order),
                                        within_pass_limit(*controls_.typed, job_.max_passes));

    std::optional<Answer> answer = answer_if_replay_breaks();
    if (answer) {
      answer->findings = findings_so_far(inquiry_, earlier).findings;
    } else {
      answer = describe(inquiry_, combine(earlier, search_stage(controls_.stage)), controls_.stage);
    }
    if (widened)
      answer->notes.push_back(say(
          "The failure did not show on a few launches of each kernel, so the probes profiled every launch."));
    return *answer;
  }

  StageOracle oracle_for(Stage stage) const { return {inquiry_, stage, controls_.working_metric(stage)}; }

  Solution search_stage(Stage stage) const {
    Problem problem = problem_;
    problem.steadiness = stage == Stage::configuration ? Steadiness::steady : Steadiness::may_vary;
    if (const auto tried = controls_.singles.find(stage); tried != controls_.singles.end()) {
      for (const SingleTrial& single : tried->second) {
        const MetricSet set = positions_of({single.metric}, inquiry_.metrics);
        if (!set.empty())
          problem.already_run.emplace_back(set, within_pass_limit(single.outcome, job_.max_passes));
      }
    }
    StageOracle oracle = oracle_for(stage);
    return search(oracle, problem);
  }

  // A sample serves only if it fails where the user's own command does.
  bool widen_if_needed() {
    if (!inquiry_.base.per_kernel || !controls_.typed || !controls_.typed->failed()) return false;
    const Recipe whole = inquiry_.recipe_for(Stage::program, inquiry_.items_of(MetricSet(problem_.order)));
    if (inquiry_.control(say("program, a few launches of each kernel"), whole).outcome.failed()) return false;
    inquiry_.base.per_kernel.reset();
    return true;
  }

  // Returns whether anything is left for the next stage.
  bool narrow_problem_to(const Solution& solution) {
    if (solution.stop) return false;
    if (!solution.groups) return solution.faults.alone.empty() && solution.faults.conflicts.empty();
    const MetricSet excluded =
        unite(solution.faults.failing_alone(), unite(solution.held_back, solution.untold));
    std::erase_if(problem_.order, [&](Metric metric) { return excluded.contains(metric); });
    std::erase_if(problem_.keep_together,
                  [&](const MetricSet& set) { return !intersect(set, excluded).empty(); });
    problem_.proposed_groups.clear();
    for (const Group& group : *solution.groups) problem_.proposed_groups.push_back(group.metrics);
    return !problem_.order.empty();
  }

  // Runs the search's own first probe early. If the program dies in it, the metrics may not be the cause.
  std::optional<Answer> answer_if_replay_breaks() {
    const MetricSet first =
        problem_.proposed_groups.empty() ? MetricSet(problem_.order) : problem_.proposed_groups.front();
    if (inquiry_.target.program.empty() || controls_.stage != Stage::program || first.size() == 1 ||
        job_.max_passes == 1)
      return std::nullopt;
    if (problem_.already_run.empty())
      problem_.already_run.emplace_back(first,
                                        oracle_for(Stage::program).run({first}, Step::whole_list).front());
    const Outcome& outcome = problem_.already_run.front().second;
    const auto metrics = program_broke(outcome) ? fails_whenever_replayed(inquiry_, outcome) : std::nullopt;
    if (!metrics) return std::nullopt;
    return Answer{.broken = broken_run(*metrics, outcome)};
  }

  BrokenRun broken_run(const Strings& metrics, const Outcome& outcome) const {
    return {metrics, outcome, join(controls_.working_metric(Stage::program), ""), control_was_sampled_};
  }

  Inquiry inquiry_;
  const Job& job_;
  const Request& request_;
  const Controls& controls_;
  bool control_was_sampled_ = inquiry_.base.per_kernel.has_value();
  Items items_;
  Problem problem_;
};

void tell_of_configuration(const Inquiry& inquiry, const Solution& solution) {
  constexpr std::size_t kNamesShown = 3;
  const auto names = [&](const MetricSet& set) {
    return abbreviate(names_of(set, inquiry.metrics), kNamesShown);
  };
  if (!solution.faults.alone.empty())
    inquiry.job.notify(
        say("Configuration fails for each of these alone: {}.", names(solution.faults.failing_alone())));
  if (!solution.faults.conflicts.empty())
    inquiry.job.notify(
        say("Configuration fails for these together: {}.", names(solution.faults.conflicts[0].set)));
  if (!solution.groups || solution.groups->empty()) return;
  std::size_t metrics = 0;
  std::size_t replay_passes = 0;
  for (const Group& group : *solution.groups) {
    metrics += group.metrics.size();
    replay_passes += static_cast<std::size_t>(group.replay_passes.value_or(0));
  }
  inquiry.job.notify(say("Configuration: {} can be configured, in {} and {}. Now trying your program.",
                         count_of(metrics, "metric"), count_of(solution.groups->size(), "group"),
                         count_of(replay_passes, "pass")));
}

}  // namespace

Solution combine(const Solution& earlier, Solution later) {
  const MetricSet newly_left_out = unite(later.faults.failing_alone(), unite(later.held_back, later.untold));
  later.faults.alone.insert(earlier.faults.alone.begin(), earlier.faults.alone.end());
  later.held_back = unite(later.held_back, earlier.held_back);
  later.untold = unite(later.untold, earlier.untold);
  for (const Fault& conflict : earlier.faults.conflicts) {
    if (intersect(conflict.set, newly_left_out).empty()) later.faults.add(conflict);
  }
  later.one_group_fails = later.one_group_fails || (earlier.one_group_fails && newly_left_out.empty());
  return later;
}

Stage last_stage(const Target& target, const Profiler& profiler) {
  if (!target.program.empty() || backend_of(target).is_users_command) return Stage::program;
  if (profiler.abilities().runs_builtin) return Stage::builtin;
  if (profiler.abilities().configures) return Stage::configuration;
  throw UserError(
      "this metric-bisect was built without CUPTI, so it has no built-in kernel. Give a program after --.");
}

Answer findings_so_far(const Inquiry& inquiry, Solution configured) {
  Answer answer = describe(inquiry, configured, Stage::configuration);
  return {.findings = std::move(answer.findings),
          .stop = std::move(configured.stop),
          .smallest_failure = std::move(answer.smallest_failure)};
}

Answer search_stages(const Inquiry& inquiry, const Request& request, const Controls& controls,
                     const std::optional<Solution>& configured) {
  return StagedSearch(inquiry, request, controls).run(configured);
}

std::optional<Solution> settle_configuration(const Inquiry& inquiry, const Request& request) {
  if (!inquiry.profiler.abilities().configures || inquiry.target.program.empty()) return std::nullopt;
  const Recipe one_metric{.stage = Stage::configuration,
                          .items = metric_items(inquiry.profiler.catalog().unrelated_names(1))};
  if (!inquiry.control(say("one metric configured"), one_metric).outcome.succeeded()) return std::nullopt;
  const Controls none;
  Solution solution = StagedSearch(inquiry, request, none).configure();
  if (!solution.stop) tell_of_configuration(inquiry, solution);
  return solution;
}

}  // namespace metric_bisect
