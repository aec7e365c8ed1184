// Launches that the profiler passes over with no option of the command asking it to, such as those of a child
// process, those that a configuration file hides, and those in a graph with conditions.
#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/investigators/investigators.h"
#include "diagnose/launches.h"
#include "diagnose/losses.h"

namespace metric_bisect {
namespace {

Edits edits_to_reach_more(const Case& known, const Attempt& attempt, const Finding& general) {
  Edits edits;
  for (const Edit& edit : known.typed()->edits_to_reach_more(attempt.recipe.command.value(),
                                                             known.baseline(attempt.recipe).facts)) {
    Finding finding = general;
    append(finding.cause, edit.proves.front().cause);
    edits.push_back(applied_to(known, attempt.recipe, edit, finding));
  }
  return edits;
}

Finding finding_for_missed(const LaunchList& list, const Attempt& attempt, const LaunchSet& chosen,
                           const LaunchTally& missed) {
  const bool has_graphs = std::any_of(list.launches.begin(), list.launches.end(),
                                      [](const LaunchList::Launch& launch) { return launch.is_in_graph; });
  return {.category = has_graphs ? Category::replay : Category::no_kernels,
          .signature = {kKernelsMissed},
          .cause = {say(
              "The command ends cleanly, but it has no row for {} of the {} that its filters choose: {}.",
              with_commas(total_of(missed)), count_of(chosen.size(), "launch"), listed_launches(missed))},
          .detail = MissedKernels{kernels_in(missed)},
          .evidence = attempt.delivery->evidence};
}

}  // namespace

Lead reach_missed_kernels(const Case& known, const Attempt& attempt) {
  if (!attempt.recipe.command) return {};
  if (attempt.failed_as(Category::no_kernels) && known.baseline(attempt.recipe).alone.succeeded()) {
    Finding finding = finding_for(known.inquiry(), attempt.result());
    finding.cause.clear();
    Lead lead{.edits = edits_to_reach_more(known, attempt, finding)};
    const LaunchList* list = traced_launches(known, attempt.recipe);
    const LaunchSet chosen = launches_chosen(known, attempt.recipe).value_or(LaunchSet{});
    const auto is_in_graph = [&](std::uint32_t place) { return list->launches[place].is_in_graph; };
    // nsys sees into every graph, so its empty report has another cause.
    if (!attempt.result().shows({kEmptyReport}) && std::any_of(chosen.begin(), chosen.end(), is_in_graph))
      lead.proved.findings = {finding_for_missed(*list, attempt, chosen, tally_of(*list, chosen))};
    return lead;
  }
  const std::optional<LaunchSet> chosen =
      attempt.worked() ? launches_chosen(known, attempt.recipe) : std::nullopt;
  const LaunchTally missed = chosen ? shortfall_of(known, attempt, *chosen).missed : LaunchTally{};
  if (!chosen || missed.empty()) return {};
  const Finding finding =
      finding_for_missed(*traced_launches(known, attempt.recipe), attempt, *chosen, missed);
  return {{.findings = {finding}}, edits_to_reach_more(known, attempt, finding)};
}

}  // namespace metric_bisect
