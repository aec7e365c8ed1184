// Kernels that the profiler passes over with no option of the command asking it to, such as those of a child
// process, those that a configuration file hides, and those in a graph with conditions.
#include <optional>
#include <string>

#include "diagnose/case.h"
#include "diagnose/findings.h"
#include "diagnose/other_profilers.h"
#include "model/kernel_name.h"

namespace metric_bisect {
namespace {

Edits edits_that_reach_more(Case& state, const Attempt& attempt, const Finding& finding) {
  const bool has_graphs = state.survey().facts.launch_counts.value_or(LaunchCounts{}).graph_launches > 0;
  Edits edits;
  for (const Correction& correction :
       state.typed()->ways_to_more_kernels(attempt.recipe.command.value(), has_graphs)) {
    Edit edit = corrected({attempt.recipe}, correction);
    append(edit.proves.emplace_back(finding).cause, correction.cause);
    if (!state.casebook.has_tried(edit.recipe)) edits.push_back(std::move(edit));
  }
  return edits;
}

// The kernels of the program that a command with no filter has no row for.
Strings missed_by(Case& state, const Attempt& attempt) {
  const Survey& survey = state.survey();
  const std::optional<LaunchCounts>& launch_counts = survey.facts.launch_counts;
  // cudaProfilerStop makes the trace choose fewer launches than there are.
  const bool asks_for_all =
      launch_counts &&
      (launch_counts->chosen == launch_counts->launches || !launch_counts->left_out.empty()) &&
      !state.typed()->has_filter(attempt.recipe.command.value()) && !attempt.recipe.window &&
      state.inquiry.target.selection == Selection{};
  if (!asks_for_all || attempt.kernels.empty() || launches_of(attempt.last_run.kernels) >= survey.launches)
    return {};
  // By name, since the number of launches may differ from run to run.
  Strings missed = function_names(survey.facts.kernels);
  std::erase_if(missed, [&](const std::string& name) { return contains(attempt.kernels, name); });
  if (missed.empty() || launch_counts->graph_launches > 0) return missed;
  // A program that tunes itself launches other kernels in each run.
  const Strings again =
      function_names(state.inquiry
                         .control(say("program traced, no metrics"),
                                  {.stage = Stage::trace, .environment = attempt.recipe.environment})
                         .kernels);
  std::erase_if(missed, [&](const std::string& name) { return !contains(again, name); });
  return missed;
}

Lead reach_missed_kernels(Case& state, const Attempt& attempt) {
  state.missed_kernels = missed_by(state, attempt);
  if (state.missed_kernels.empty()) return {};
  const Survey& survey = state.survey();
  const bool has_graphs = survey.facts.launch_counts.value_or(LaunchCounts{}).graph_launches > 0;
  Finding finding{
      .category = has_graphs ? Category::replay : Category::no_kernels,
      .signature = {kKernelsMissed},
      .cause = {say("The command ends cleanly, but it profiled only {} of the program's {}, and none of {}.",
                    with_commas(launches_of(attempt.last_run.kernels)), count_of(survey.launches, "launch"),
                    listed_names(state.missed_kernels))},
      .detail = MissedKernels{state.missed_kernels},
      .evidence = attempt.evidence};
  Lead lead{.seeks_least_loss = true, .if_none_helps = finding};
  lead.add(edits_that_reach_more(state, attempt, finding));
  lead.ways.emplace_back([&state, finding, recipe = attempt.recipe] {
    Edits edits = use_own_collector(state, recipe);
    for (Edit& edit : edits) edit.proves = {finding};
    return edits;
  });
  return lead;
}

}  // namespace

Lead investigate_reach(Case& state, const Attempt& attempt) {
  if (attempt.recipe.stage != Stage::typed || attempt.recipe.profiler || state.broken) return {};
  if (attempt.failed_as(Category::no_kernels) && state.survey().alone.succeeded()) {
    Finding finding = finding_for(state.inquiry, attempt.result());
    finding.cause.clear();
    Lead lead;
    lead.add(edits_that_reach_more(state, attempt, finding));
    return lead;
  }
  const bool is_killed = attempt.recipe.kill || state.inquiry.target.selection.kill ||
                         state.typed()->counts_of(attempt.recipe.command.value()).kill;
  return attempt.worked() && !is_killed && state.is_first("reach") ? reach_missed_kernels(state, attempt)
                                                                   : Lead{};
}

}  // namespace metric_bisect
