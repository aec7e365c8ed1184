#include "diagnosis/stages.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "diagnosis/findings.h"
#include "diagnosis/replay.h"
#include "diagnosis/stage_oracle.h"
#include "report/messages.h"

namespace metric_bisect {
namespace {

std::vector<MetricSet> sets_of(const std::vector<Group>& groups) {
  std::vector<MetricSet> sets;
  for (const Group& group : groups) sets.push_back(group.metrics);
  return sets;
}

// The later stage's answer, with what the earlier one had settled.
Solution combine(const Solution& earlier, Solution later) {
  const MetricSet newly_bad = later.faults.failing_alone();
  later.faults.alone.insert(earlier.faults.alone.begin(), earlier.faults.alone.end());
  later.held_back = unite(later.held_back, earlier.held_back);
  bool bound_holds = !earlier.faults.conflicts.empty() || newly_bad.empty();
  for (const Fault& conflict : earlier.faults.conflicts) {
    const bool stands = intersect(conflict.set, newly_bad).empty();
    if (stands) later.faults.add(conflict);
    bound_holds = bound_holds && stands;
  }
  if (bound_holds && later.groups)
    later.lower_bound = std::min(std::max(later.lower_bound, earlier.lower_bound), later.groups->size());
  return later;
}

class StagedSearch {
 public:
  StagedSearch(Prober& prober, const RuleBase& rules, const Controls& controls, const MetricList& order)
      : prober_(prober),
        rules_(rules),
        controls_(controls),
        job_(prober.job()),
        report_(prober.report()),
        problem_{.names = report_.metrics,
                 .order = order,
                 .first_only = job_.first_only,
                 .limits_passes = job_.max_passes.has_value(),
                 .explain_pass_limit = job_.command != "group",
                 .repeat = job_.repeat} {
    for (const Metric metric : to_set(order)) {
      if (prober.profiler().catalog().is_device_level(report_.metrics[metric]))
        problem_.device_level.push_back(metric);
    }
    for (const MetricSpec& spec : job_.keep_together)
      problem_.keep_together.push_back(positions_of(resolve_spec(spec, prober.profiler()), report_.metrics));
    for (const Strings& group : job_.proposed_groups)
      problem_.proposed_groups.push_back(positions_of(group, report_.metrics));
  }

  Solution configure() { return search_stage(Stage::configuration); }

  void run(bool typed_is_exact, const std::optional<Solution>& configured) {
    const Stage last = last_stage(report_.target, prober_.profiler());
    Solution solution;
    if (prober_.profiler().abilities().configures) {
      solution = configured ? *configured : configure();
      if (last == Stage::configuration || !narrow_problem_to(solution)) {
        describe(solution, Stage::configuration);
        return;
      }
    }
    widen_if_needed();
    if (controls_.typed && typed_is_exact)
      problem_.already_run.emplace_back(to_set(problem_.order),
                                        within_pass_limit(*controls_.typed, job_.max_passes));
    if (!report_.target.program.empty() && breaks_on_replay()) return;
    describe(combine(solution, search_stage(last)), last);
  }

 private:
  StageOracle oracle_for(Stage stage) const {
    const auto control = controls_.passing.find(stage);
    return {prober_, stage, control == controls_.passing.end() ? Strings{} : control->second};
  }

  Solution search_stage(Stage stage) {
    Problem problem = problem_;
    problem.noisy = stage != Stage::configuration;
    if (const auto tried = controls_.tried.find(stage); tried != controls_.tried.end()) {
      for (const auto& [metrics, outcome] : tried->second) {
        const MetricSet set = positions_of(metrics, report_.metrics);
        if (!set.empty()) problem.already_run.emplace_back(set, within_pass_limit(outcome, job_.max_passes));
      }
    }
    StageOracle oracle = oracle_for(stage);
    return search(oracle, problem);
  }

  // A sample serves only if it fails where the user's own command does.
  void widen_if_needed() {
    if (!prober_.is_sampling() || !controls_.typed || !controls_.typed->failed()) return;
    const Trial whole{.stage = Stage::program, .metrics = names_of(to_set(problem_.order), report_.metrics)};
    if (prober_.control("program, a few launches of each kernel", whole).outcome.failed()) return;
    prober_.sample(std::nullopt);
    report_.notes.push_back(to_text(say(Say::widened)));
  }

  // Returns whether anything is left for the next stage.
  bool narrow_problem_to(const Solution& solution) {
    if (!solution.unfinished.empty()) return false;
    if (!solution.groups) return solution.faults.alone.empty() && solution.faults.conflicts.empty();
    const MetricSet excluded = unite(solution.faults.failing_alone(), solution.held_back);
    std::erase_if(problem_.order, [&](Metric metric) { return has(excluded, metric); });
    std::erase_if(problem_.keep_together,
                  [&](const MetricSet& set) { return !intersect(set, excluded).empty(); });
    problem_.proposed_groups = sets_of(*solution.groups);
    return !problem_.order.empty();
  }

  // Runs the search's own first probe early. If the program dies in it, the metrics may not be the cause.
  bool breaks_on_replay() {
    const MetricSet first =
        problem_.proposed_groups.empty() ? to_set(problem_.order) : problem_.proposed_groups.front();
    if (first.size() == 1 || job_.max_passes == 1) return false;
    if (problem_.already_run.empty())
      problem_.already_run.emplace_back(first, oracle_for(Stage::program).run({first}).front());
    const Outcome outcome = problem_.already_run.front().second;
    const auto metrics = suggests_replay(outcome) ? fails_whenever_replayed(prober_, outcome) : std::nullopt;
    if (metrics) {
      const Finding finding = investigate_replay(prober_, rules_, *metrics, outcome);
      report_.findings.insert(report_.findings.begin(), finding);
    }
    return metrics.has_value();
  }

  void describe(const Solution& solution, Stage stage) {
    report_.findings = findings_of(solution, rules_, prober_.profiler().catalog(), report_);
    // For `group` the pass limit is the task, and no fault.
    if (!problem_.explain_pass_limit)
      std::erase_if(report_.findings,
                    [](const Finding& finding) { return finding.signature.rule == kTooManyPasses; });
    append(report_.notes, notes_on(solution.behaviour));
    report_.unfinished = solution.unfinished;
    report_.smallest_failure = names_of(solution.smallest_failure, report_.metrics);
    if (!solution.groups || !solution.unfinished.empty()) return;
    report_.plan = plan_of(solution, name_of(stage), report_);
    const auto& groups = report_.plan->groups;
    if (job_.max_passes &&
        std::any_of(groups.begin(), groups.end(), [](const PlanGroup& group) { return !group.passes; })) {
      report_.notes.emplace_back(
          "--max-passes could not be checked, because the profiler did not say how many passes it made.");
    }
  }

  Prober& prober_;
  const RuleBase& rules_;
  const Controls& controls_;
  const Job& job_;
  Report& report_;
  Problem problem_;
};

}  // namespace

Stage last_stage(const Target& target, const Profiler& profiler) {
  if (!target.program.empty() || target.profiler == "command") return Stage::program;
  if (profiler.abilities().runs_builtin) return Stage::builtin;
  if (profiler.abilities().configures) return Stage::configuration;
  throw UserError(
      "this metric-bisect was built without CUPTI, so it has no built-in kernel. Give a program after --.");
}

void search_stages(Prober& prober, const RuleBase& rules, const Controls& controls, const MetricList& order,
                   bool typed_is_exact, const std::optional<Solution>& configured) {
  StagedSearch(prober, rules, controls, order).run(typed_is_exact, configured);
}

std::optional<Solution> settle_configuration(Prober& prober, const RuleBase& rules, const MetricList& order) {
  if (!prober.profiler().abilities().configures || prober.report().target.program.empty())
    return std::nullopt;
  const Strings metric = prober.profiler().catalog().unrelated_names(1);
  if (!prober.control("one metric configured", {.stage = Stage::configuration, .metrics = metric})
           .outcome.passed())
    return std::nullopt;
  const Controls none;
  const Solution solution = StagedSearch(prober, rules, none, order).configure();
  if (!solution.unfinished.empty()) return solution;

  const Report& report = prober.report();
  const std::vector<Group> groups = solution.groups.value_or(std::vector<Group>{});
  if (!solution.faults.alone.empty()) {
    prober.job().notify(say(Say::configuration_fails_alone,
                            abbreviate(names_of(solution.faults.failing_alone(), report.metrics), 3)));
  }
  if (!solution.faults.conflicts.empty())
    prober.job().notify(say(Say::configuration_conflict,
                            abbreviate(names_of(solution.faults.conflicts[0].set, report.metrics), 3)));
  std::size_t metrics = 0;
  std::size_t passes = 0;
  for (const Group& group : groups) {
    metrics += group.metrics.size();
    passes += static_cast<std::size_t>(group.passes.value_or(0));
  }
  if (!groups.empty())
    prober.job().notify(say(Say::configuration_works, count_of(metrics, "metric"),
                            count_of(groups.size(), "group"), count_of(passes, "pass")));
  return solution;
}

}  // namespace metric_bisect
