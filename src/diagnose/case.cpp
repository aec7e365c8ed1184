#include "diagnose/case.h"

#include <algorithm>

#include "base/installation.h"
#include "model/kernel_name.h"

namespace metric_bisect {

const ExternalProfiler* Case::typed() const {
  return inquiry.target.typed_command.empty() ? nullptr : inquiry.profiler.as_program();
}

const Survey& Case::survey() {
  if (survey_) return *survey_;
  SurveyRequest wanted{.environment = environment_};
  for (const Attempt& attempt : casebook.attempts()) {
    wanted.has_ended_well = wanted.has_ended_well || attempt.last_run.program_ended_well;
  }
  if (typed() != nullptr) {
    const Selection counts = typed()->counts_of(typed()->typed());
    if (counts.kill && typed()->selection_of(typed()->typed()) == counts)
      wanted.enough_launches = 2 * (counts.launch_skip + counts.launch_count.value_or(0));
  }
  return survey_.emplace(inquiry.target.program.empty() ? Survey{} : survey_program(inquiry, wanted));
}

Strings Case::metrics_left() const {
  Strings names = inquiry.metrics;
  const Strings bad = casebook.metrics_that_fail_alone();
  const std::set<std::string> sorted(bad.begin(), bad.end());
  std::erase_if(names, [&](const std::string& name) { return sorted.contains(name); });
  return names;
}

Recipe Case::with_metrics_left(Recipe recipe) const {
  if (recipe.command && inquiry.job.metrics.items.empty()) return recipe;
  recipe.stage = Stage::program;
  if (!configured || !configured->groups) {
    recipe.groups = {metrics_left()};
    return recipe;
  }
  for (const Group& group : *configured->groups) recipe.groups.push_back(names_of(group.metrics, asked_));
  return recipe;
}

std::pair<Profiler&, const Target&> Case::open(const ProfilerChoice& choice) {
  Opened& opened = opened_[key_of({.profiler = choice})];
  if (!opened.profiler) {
    const Target& own = inquiry.target;
    opened.target = choice.kind == own.profiler ? inquiry.job.target
                                                : Target{.profiler = choice.kind,
                                                         .devices = own.devices,
                                                         .launcher = own.launcher,
                                                         .program = unprofiled_command(own),
                                                         .input_path = own.input_path,
                                                         .input_name = own.input_name};
    opened.target.selection = choice.selection;
    opened.target.profiler_path = choice.path;
    Tools tools = inquiry.tools;
    tools.environment = environment_;
    opened.profiler = open_profiler(opened.target, tools);
  }
  return {*opened.profiler, opened.target};
}

std::pair<Profiler&, const Target&> Case::profiler_for(const Recipe& recipe) {
  return recipe.profiler ? open(*recipe.profiler)
                         : std::pair<Profiler&, const Target&>{inquiry.profiler, inquiry.target};
}

Attempt Case::offer(Attempt attempt) {
  Profiler& profiler = profiler_for(attempt.recipe).first;
  attempt.commands = profiler.commands_for(attempt.recipe);
  attempt.additions = profiler.additions_to(attempt.recipe);
  for (Strings& command : attempt.commands) {
    const auto own = std::find(command.begin(), command.end(), "metric-bisect");
    if (own != command.end() && find_program(*own).empty() && !inquiry.job.invocation.empty())
      *own = inquiry.job.invocation[0];
  }
  for (const Strings& group : attempt.recipe.groups) append(attempt.measured, group);
  if (attempt.recipe.groups.empty() && attempt.recipe.command) {
    for (const auto& item : profiler.metrics_of(*attempt.recipe.command).names)
      attempt.measured.push_back(profiler.catalog().resolve(item));
  }
  return attempt;
}

Attempt Case::test(Attempt attempt, const Message& name) {
  attempt = offer(std::move(attempt));
  const auto opened = profiler_for(attempt.recipe);
  Profiler& profiler = opened.first;
  Executor& executor = inquiry.executor;
  const auto run = [&](const Probe& probe) {
    ProbeResult result = executor.control(profiler, name, probe);
    attempt.evidence.push_back(result.probe);
    return result;
  };
  // The collector's notices are about its own choices, which a diagnosis does not report.
  const Job quiet{.target = opened.second, .timeout = inquiry.job.timeout};
  // Only the rows can show that several runs fit together.
  const bool needs_rows = inquiry.job.collects || attempt.recipe.groups.size() > 1;
  std::vector<GroupRuns> groups;
  Collector(quiet, profiler, inquiry.tools, attempt.recipe,
            {.run = run,
             .configure = [&](const Probe& probe) { return executor.run(profiler, probe); },
             .settings = {.is_whole = true,
                          .keep_table = needs_rows,
                          .keep_files = profiler.writes_files(attempt.recipe)},
             .stops_at_failure = true})
      .run(groups);

  std::erase_if(groups, [](const GroupRuns& group) { return group.runs.empty(); });
  ProbeResult& last = groups.back().runs.back();
  Table table = std::exchange(last.table, {});
  attempt.last_run = last;
  last.table = std::move(table);
  attempt.outcome = attempt.last_run.outcome;
  if (!attempt.worked()) return attempt;
  attempt.kernels = function_names(attempt.last_run.kernels);
  attempt.collection =
      std::make_shared<Collection>(join_runs(std::move(groups), opened.second, inquiry.rules));
  return attempt;
}

}  // namespace metric_bisect
