#include "diagnose/remedies.h"

#include <algorithm>
#include <tuple>

#include "base/files.h"
#include "base/saving.h"
#include "diagnose/losses.h"

namespace metric_bisect {
namespace {

// The attempts that have not failed, the best first. A tie goes to the earlier, which is closer to what was
// typed.
std::vector<const Attempt*> ranked_attempts(const Case& known) {
  std::vector<std::pair<std::tuple<bool, double, std::size_t, std::size_t>, const Attempt*>> costs;
  for (const Attempt& attempt : known.attempts()) {
    if (attempt.failed()) continue;
    const Yield yield = yield_of(known, attempt);
    costs.push_back(
        {{!attempt.worked(), -yield.values, yield.concessions, yield.losses.options.size()}, &attempt});
  }
  std::stable_sort(costs.begin(), costs.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<const Attempt*> ranked;
  for (const auto& [cost, attempt] : costs) ranked.push_back(attempt);
  return ranked;
}

// A later edit may undo a split, a replay or a kernel that was left out, so their sentences come from the
// recipe.
Messages changes_of(const Attempt& attempt) {
  const Recipe& recipe = attempt.recipe;
  Messages changes = attempt.changes;
  if (recipe.profiler && recipe.profiler->kind == ProfilerKind::cupti) {
    changes.push_back(
        say("Use metric-bisect's own collector, which never replays a kernel and takes about 1 ms for a "
            "launch."));
  } else {
    if (recipe.groups.size() > 1)
      changes.push_back(say("Split the metrics into {}.", count_of(recipe.groups.size(), "run")));
    if (recipe.replay == Replay::application)
      changes.push_back(say("Use application replay, which runs the whole program once for each pass."));
  }
  if (!recipe.skipped_kernels.empty())
    changes.push_back(recipe.recount ? say("Leave out {}, and count the launches without it.",
                                           listed_names(recipe.skipped_kernels))
                                     : say("Leave out {}.", listed_names(recipe.skipped_kernels)));
  return changes;
}

// This is the only place where a remedy is made, so the commands of a tested one are those that its probes
// ran.
Remedy remedy_of(const Case& known, const Attempt& attempt) {
  Remedy remedy{.changes = changes_of(attempt), .verified = attempt.worked()};
  if (attempt.has_run()) {
    remedy.commands = attempt.delivery->commands;
    remedy.evidence = attempt.delivery->evidence;
    remedy.additions = attempt.delivery->additions;
  } else {
    remedy.commands = known.commands_for(attempt.recipe);
    remedy.additions = known.profiler_for(attempt.recipe).profiler.additions_to(attempt.recipe);
  }
  if (attempt.failed()) {
    remedy.outcome = attempt.result();
    remedy.refused = known.is_refusal(attempt.result());
  } else {
    remedy.losses = yield_of(known, attempt).losses;
  }
  return remedy;
}

// A fault of the machine comes first, since it hides all others, and metrics that fail alone come last.
void put_in_order(std::vector<Finding>& findings) {
  const auto place_of = [](const Finding& finding) {
    if (finding.as<FailsAlone>() != nullptr || finding.as<CannotTell>() != nullptr) return 2;
    return concerns_machine(finding.category) && finding.as<BadOptions>() == nullptr &&
                   finding.as<BadEnvironment>() == nullptr && finding.as<BreaksProgram>() == nullptr
               ? 0
               : 1;
  };
  const bool program_fails_alone = !findings.empty() && findings.front().category == Category::application;
  std::stable_sort(findings.begin() + (program_fails_alone ? 1 : 0), findings.end(),
                   [&](const Finding& a, const Finding& b) { return place_of(a) < place_of(b); });
}

// The groups that the attempt collected, without the metrics that stand in for misspelt ones.
std::vector<Strings> groups_of(const Case& known, const Attempt& attempt) {
  const Strings& listed = known.inquiry().metrics;
  std::vector<Strings> groups = attempt.recipe.groups;
  if (groups.empty()) groups = {known.metrics_left()};
  for (Strings& group : groups) group = names_of(positions_of(group, listed), listed);
  std::erase(groups, Strings{});
  return groups;
}

// A search on the built-in kernel, or of one group, does not have the last word. The runs that worked do.
void complete_plan(const Case& known, const Attempt* best, std::optional<Plan>& plan) {
  if (best != nullptr && best->recipe.command && !best->recipe.profiler &&
      (plan || !known.has_found<BreaksProgram>())) {
    std::vector<Strings> planned;
    for (const PlanGroup& group : plan.value_or(Plan{}).groups) planned.push_back(group.metrics);
    const std::vector<Strings> groups = groups_of(known, *best);
    if (!plan || (!best->recipe.groups.empty() && groups != planned)) {
      if (!plan) plan = Plan{.verified = Verified::collection};
      plan->groups.clear();
      for (const Strings& group : groups)
        plan->groups.push_back({group, groups.size() == 1 ? best->result().replay_passes : std::nullopt,
                                best->delivery->evidence});
    }
  }
  if (!plan) return;
  std::set<std::string> excluded;
  for (const Exclusion& exclusion : plan->excluded) excluded.insert(exclusion.metric);
  for (const auto& metric : known.metrics_that_fail_alone()) {
    if (excluded.insert(metric).second) plan->excluded.push_back({metric});
  }
}

// `collect REPORT` puts each group into a command and changes nothing else. So it is offered only where that
// is all that the best attempt does, and where its runs fit together.
Strings arguments_for_collect(const Case& known, const Attempt* best) {
  const Inquiry& inquiry = known.inquiry();
  if (best == nullptr && !known.attempts().empty()) return {};
  if (best != nullptr && best->worked() && best->delivery->collection->merged.rows_with_holes() > 0)
    return {};
  const Recipe recipe = best == nullptr ? Recipe{} : best->recipe;
  if (recipe.profiler || recipe.replay || !recipe.skipped_kernels.empty() || recipe.window ||
      recipe.per_kernel || (!recipe.command && !recipe.environment.empty()) ||
      known.has_found<MissedKernels>())
    return {};
  Strings words;
  if (!inquiry.target.input_name.empty()) words = {"--stdin", inquiry.target.input_name};
  const Target& given = inquiry.job.target;
  const std::string& cupti = backend_of(given).is_library ? given.profiler_path : given.helper_cupti;
  if (!cupti.empty()) append(words, {"--cupti", cupti});
  append(words, {"--out", fresh_path("data", ".csv"), "--"});
  const Strings program =
      recipe.command ? in_environment(recipe.environment, recipe.command->words()) : inquiry.target.program;
  append(words, program.empty() ? Strings{"./app"} : program);
  return words;
}

}  // namespace

Resolution resolution_of(const Case& known, const std::set<std::string>& taken_up,
                         const std::optional<Stop>& stop) {
  Resolution resolution{known.answer()};
  Answer& answer = resolution.answer;
  answer.stop = stop;
  // What configuration has proved stands, even where the search never got to go on from it.
  const bool has_searched =
      answer.plan || std::any_of(answer.findings.begin(), answer.findings.end(),
                                 [](const Finding& each) { return concerns_metrics(each.category); });
  if (const Solution* configured = known.configuration_so_far(); configured != nullptr && !has_searched) {
    for (const Finding& finding : findings_so_far(known.inquiry(), *configured).findings)
      answer.findings.push_back(finding);
  }
  put_in_order(answer.findings);

  const std::vector<const Attempt*> ranked = ranked_attempts(known);
  const Attempt* best = ranked.empty() || !ranked.front()->worked() ? nullptr : ranked.front();
  if (!stop) complete_plan(known, best, answer.plan);
  if (answer.plan)
    answer.plan->collect_arguments = arguments_for_collect(known, ranked.empty() ? nullptr : ranked.front());
  for (const Attempt* attempt : ranked) {
    Remedy remedy = remedy_of(known, *attempt);
    if (attempt == best) {
      resolution.collection = attempt->delivery->collection;
      resolution.losses = remedy.losses;
      resolution.environment = attempt->recipe.environment;
      resolution.command = attempt->recipe.command;
    }
    const bool is_users_own =
        attempt->recipe.stage == Stage::typed || backend_of(known.inquiry().target).is_framework;
    if (!(is_users_own && remedy.changes.empty()) && !remedy.commands.empty())
      resolution.remedies.push_back(std::move(remedy));
  }
  for (const Attempt& attempt : known.attempts()) {
    // A split that led to nothing is shown, since the plan alone would suggest that it works.
    const bool was_taken_up =
        taken_up.contains(key_of(attempt.recipe)) && (best != nullptr || attempt.recipe.groups.empty());
    if (best == nullptr && was_taken_up && !makes_timelines(backend_of(known.inquiry().target)))
      resolution.command = attempt.recipe.command;
    if (attempt.failed() && !was_taken_up && !changes_of(attempt).empty())
      resolution.failed_remedies.push_back(remedy_of(known, attempt));
    if (const Baseline* baseline = known.baseline_so_far(attempt.recipe))
      resolution.kernels = baseline->facts.kernels;
  }
  if (const Baseline* baseline = known.baseline_so_far(known.inquiry().base);
      baseline != nullptr && resolution.kernels.empty())
    resolution.kernels = baseline->facts.kernels;
  if (const Baseline* baseline = known.baseline_so_far(best == nullptr ? known.inquiry().base : best->recipe))
    resolution.traced = baseline->traced;
  return resolution;
}

}  // namespace metric_bisect
