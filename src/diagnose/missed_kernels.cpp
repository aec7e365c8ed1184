#include "diagnose/missed_kernels.h"

#include <algorithm>

#include "diagnose/named_metrics.h"
#include "diagnose/other_profilers.h"
#include "model/kernel_name.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

// By name, since the number of launches may differ from run to run.
Strings without_those_of(const std::vector<KernelSummary>& kernels, Strings names) {
  const Strings others = function_names(kernels);
  std::erase_if(names, [&](const std::string& name) { return contains(others, name); });
  return names;
}

bool asks_for_every_launch(const Inquiry& inquiry, const Grammar& grammar, const Trial& trial,
                           const Census& census) {
  const bool has_filter =
      trial.command && trial.command->without(grammar.filters).options.size() < trial.command->options.size();
  // cudaProfilerStop makes the trace choose fewer launches than there are.
  const bool stops_profiler = census.chosen < census.launches && census.left_out.empty();
  return !has_filter && !stops_profiler && !trial.window && inquiry.target.selection == Selection{};
}

// Profiling whole graphs rules out some metrics, which the profiler names one at a time.
Attempt attempt_without_refused_metrics(const Inquiry& inquiry, Recipe recipe, const Workbench& bench) {
  Attempt attempt = bench.attempt(recipe, say(Say::control_corrected));
  while (take_out_named_metrics(inquiry, attempt.outcome(), recipe))
    attempt = bench.attempt(recipe, say(Say::control_corrected));
  return attempt;
}

}  // namespace

std::optional<Finding> find_missed_kernels(const Inquiry& inquiry, const ExternalProfiler& profiler,
                                           const Survey& survey, const Attempt& worked, Workbench& bench,
                                           Messages& notes) {
  const Recipe& recipe = worked.recipe;
  const std::vector<KernelSummary>& profiled = worked.runs.back().kernels;
  const std::optional<Census>& census = survey.facts.census;
  if (!census || profiled.empty() || launches_of(profiled) >= survey.launches ||
      !asks_for_every_launch(inquiry, profiler.grammar(), recipe.trial, *census))
    return std::nullopt;
  Strings missed = without_those_of(profiled, function_names(survey.facts.kernels));
  if (missed.empty()) return std::nullopt;
  // A program that tunes itself launches other kernels in each run.
  const Strings again =
      function_names(inquiry.control(say(Say::control_trace), {.stage = Stage::trace}).kernels);
  std::erase_if(missed, [&](const std::string& name) { return !contains(again, name); });
  if (missed.empty()) return std::nullopt;

  Finding finding{.category = Category::replay,
                  .signature = {kKernelsMissed},
                  .cause = {say(Say::kernels_missed, with_commas(launches_of(profiled)),
                                count_of(survey.launches, "launch"), listed_names(missed))},
                  .detail = MissedKernels{missed},
                  .evidence = {recipe.remedy.evidence.back(), inquiry.executor.probes().size() - 1}};
  for (const Correction& correction : profiler.ways_to_more_kernels(profiler.recipe_for(recipe.trial))) {
    if (!correction.losses.empty() && census->graph_launches == 0) continue;
    Attempt attempt = attempt_without_refused_metrics(inquiry, recipe.with(correction), bench);
    const std::vector<KernelSummary>& now = attempt.runs.back().kernels;
    if (attempt.worked() && without_those_of(profiled, function_names(now)).empty()) continue;
    attempt.recipe.remedy.missing_kernels = without_those_of(now, missed);
    const bool reaches_all = attempt.worked() && attempt.recipe.remedy.missing_kernels.empty();
    bench.record(std::move(attempt));
    if (!reaches_all) continue;
    finding.category = Category::no_kernels;
    append(finding.cause, correction.cause);
    return finding;
  }
  if (census->graph_launches == 0) {
    append(notes, finding.cause);
    return std::nullopt;
  }

  finding.cause.push_back(say(Say::graph_nodes_skipped));
  Recipe own = recipe;
  if (census->whole_graphs > 0) {
    own.remedy.missing_kernels = missed;
    own.remedy.losses.push_back(say(Say::loses_graph_nodes));
  }
  if (!bench.has_remedy_without_loss(own.remedy)) try_own_collector(inquiry, own, bench);
  return finding;
}

}  // namespace metric_bisect
