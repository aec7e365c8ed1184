#include "diagnose/launches.h"

#include <algorithm>
#include <numeric>

#include "model/kernel_name.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

// The profiler that spells the recipe as a command. Null for our own collector and the like.
const ExternalProfiler* speller_of(const Case& known, const Recipe& recipe) {
  const bool is_own_collector = recipe.profiler && recipe.profiler->kind == ProfilerKind::cupti;
  return is_own_collector ? nullptr : known.inquiry().profiler.as_program();
}

bool shares_counts(const Case& known, const Recipe& recipe) {
  const ExternalProfiler* program = speller_of(known, recipe);
  return program != nullptr && has_one_profiler(recipe.command.value_or(program->typed()));
}

// With fewer kernels a launch can only come earlier in the count, so this chooses it whatever the program is.
LaunchCounting counting_from_the_first(const Selection& counts) {
  return {.count =
              counts.launch_count ? std::optional(counts.launch_skip + *counts.launch_count) : std::nullopt};
}

bool holds_all(const std::optional<LaunchSet>& set, const LaunchSet& wanted) {
  return set && std::includes(set->begin(), set->end(), wanted.begin(), wanted.end());
}

LaunchTally tally_of_all(const LaunchList& list) {
  LaunchSet all(list.launches.size());
  std::iota(all.begin(), all.end(), 0);
  return tally_of(list, all);
}

// Some rows are missing for a reason that needs no second trace to show.
bool is_explained(const LaunchList& list, const Attempt& attempt, const LaunchSet& set,
                  const LaunchTally& missed) {
  const LaunchCounts counts = attempt.last_run().launch_counts.value_or(LaunchCounts{});
  if (!counts.left_out.empty() || counts.whole_graphs > 0) return true;
  // The profiler has passed over every graph, or over every process but the first.
  const auto are_all_missed = [&](auto is_passed_over) {
    LaunchSet part = set;
    std::erase_if(part, [&](std::uint32_t place) { return !is_passed_over(list.launches[place]); });
    return tally_of(list, part) == missed;
  };
  return are_all_missed([](const auto& launch) { return launch.is_in_graph; }) ||
         are_all_missed([](const auto& launch) { return launch.process > 0; });
}

// What the recipe's command chooses if the profiler does not count the launches in graphs. Nothing if that
// makes no difference to its count.
std::optional<LaunchSet> chosen_outside_graphs(const Case& known, const Recipe& recipe) {
  const LaunchList& list = *traced_launches(known, recipe);
  const ExternalProfiler* program = speller_of(known, recipe);
  if (program == nullptr || !counts_of(known, recipe).has_counts()) return std::nullopt;
  LaunchList outside{.works = list.works, .scopes = list.scopes, .is_whole = list.is_whole};
  LaunchSet places;
  for (std::uint32_t place = 0; place < list.launches.size(); ++place) {
    if (list.launches[place].is_in_graph) continue;
    outside.launches.push_back(list.launches[place]);
    places.push_back(place);
  }
  if (places.size() == list.launches.size()) return std::nullopt;
  std::optional<LaunchSet> chosen = program->launches_chosen(program->command_of(recipe), outside);
  if (chosen)
    std::transform(chosen->begin(), chosen->end(), chosen->begin(),
                   [&](std::uint32_t each) { return places[each]; });
  return chosen;
}

// The rows fit either way of counting, so one more launch is asked for than there are outside the graphs.
void ask_whether_graphs_count(const Case& known, Recipe recipe) {
  recipe.recount = LaunchCounting{};
  const LaunchList& list = *traced_launches(known, recipe);
  LaunchSet outside = launches_chosen(known, recipe).value_or(LaunchSet{});
  const bool is_shared = shares_counts(known, recipe);
  const std::size_t all = highest_count(list, outside, is_shared);
  std::erase_if(outside, [&](std::uint32_t place) { return list.launches[place].is_in_graph; });
  const std::size_t outside_graphs = highest_count(list, outside, is_shared);
  recipe.recount = {.skip = static_cast<std::int64_t>(outside_graphs), .count = 1};
  if (outside_graphs < all) known.passes_over_graphs(known.inquiry().profiler.runs_of(recipe).front());
}

}  // namespace

const LaunchList* traced_launches(const Case& known, const Recipe& recipe) {
  const Baseline* baseline = known.baseline_so_far(recipe);
  return baseline == nullptr ? nullptr : baseline->facts.launches.get();
}

std::optional<LaunchSet> launches_chosen(const Case& known, const Recipe& recipe) {
  const LaunchList* list = traced_launches(known, recipe);
  if (list == nullptr) return std::nullopt;
  const ExternalProfiler* program = speller_of(known, recipe);
  return program != nullptr
             ? program->launches_chosen(program->command_of(recipe), *list)
             : select_launches(*list, selection_for(known.profiler_for(recipe).target, recipe));
}

bool chooses_launches(const Case& known, const Recipe& recipe) {
  return !launches_chosen(known, recipe).value_or(LaunchSet{}).empty();
}

std::optional<LaunchSet> launches_asked_for(const Case& known, const Recipe& recipe) {
  Recipe plain{.stage = Stage::typed, .command = recipe.command, .environment = recipe.environment};
  // An edit may have made the rows those of graphs or ranges. The user's own command says what was asked for.
  for (const char* name : {"replay-mode", "graph-profiling"}) {
    if (plain.command && !known.typed()->typed().has(name)) plain.command = plain.command->without({name});
  }
  return launches_chosen(known, plain);
}

Selection counts_of(const Case& known, const Recipe& recipe) {
  const ExternalProfiler* program = speller_of(known, recipe);
  return program != nullptr ? program->counts_of(program->command_of(recipe))
                            : selection_for(known.profiler_for(recipe).target, recipe);
}

Recipe with_kernels(const Case& known, Recipe recipe, Strings only, Strings skipped) {
  recipe.only_kernels.clear();
  recipe.skipped_kernels.clear();
  recipe.recount.reset();
  if (only.empty() && skipped.empty()) return recipe;
  const Selection counts = counts_of(known, recipe);
  std::optional<LaunchSet> wanted = counts.has_counts() ? launches_chosen(known, recipe) : std::nullopt;
  recipe.only_kernels = std::move(only);
  recipe.skipped_kernels = std::move(skipped);
  if (!wanted) {
    if (counts.has_counts()) recipe.recount = counting_from_the_first(counts);
    return recipe;
  }
  const LaunchList& list = *traced_launches(known, recipe);
  std::vector<bool> is_kept;
  for (const TracedWork& work : list.works) {
    const std::string name = function_name(work.name);
    is_kept.push_back((recipe.only_kernels.empty() || contains(recipe.only_kernels, name)) &&
                      !contains(recipe.skipped_kernels, name));
  }
  std::erase_if(*wanted, [&](std::uint32_t place) { return !is_kept[list.launches[place].work]; });
  return covering(known, std::move(recipe), *wanted);
}

Recipe covering(const Case& known, Recipe recipe, const LaunchSet& wanted) {
  const Selection counts = counts_of(known, recipe);
  if (!counts.has_counts() || launches_chosen(known, recipe) == wanted) return recipe;
  recipe.recount = LaunchCounting{};
  if (const std::optional<LaunchSet> counted = launches_chosen(known, recipe)) {
    LaunchCounting exact =
        counting_that_covers(*traced_launches(known, recipe), *counted, wanted, shares_counts(known, recipe));
    if (!counts.launch_count && !wanted.empty()) exact.count.reset();
    recipe.recount = exact;
    if (holds_all(launches_chosen(known, recipe), wanted)) return recipe;
  }
  recipe.recount = counting_from_the_first(counts);
  return recipe;
}

Shortfall shortfall_of(const Case& known, const Attempt& attempt, const LaunchSet& set) {
  const LaunchList& list = *traced_launches(known, attempt.recipe);
  const LaunchTally& rows = attempt.delivery->launches;
  const LaunchTally expected = tally_of(list, set);
  LaunchTally missed = excess_of(expected, rows);
  if (const std::optional<LaunchSet> outside = chosen_outside_graphs(known, attempt.recipe);
      outside && tally_of(list, *outside) == rows && (!missed.empty() || known.passes_over_graphs_so_far()))
    return {.missed = tally_of(list, without(set, *outside)), .counted_instead = outside};
  if (missed.empty() || is_explained(list, attempt, set, missed)) return {missed};

  // With rows enough, and some of a kernel that the trace lacks, the runs plainly differ.
  const LaunchTally traced = tally_of_all(list);
  if (total_of(rows) >= set.size() && std::any_of(rows.begin(), rows.end(), [&](const auto& kernel) {
        return !traced.contains(kernel.first);
      }))
    return {.is_all_known = false};

  const LaunchList* again = known.second_trace_so_far(attempt.recipe);
  if (again == nullptr || rows.empty()) return {.is_all_known = false, .needs_second_trace = true};
  // A program that tunes itself launches other kernels in each run, so only one that it always has is missed.
  if (const LaunchTally second = tally_of_all(*again); second != traced) {
    std::erase_if(missed, [&](const auto& kernel) {
      return set.size() < list.launches.size() || rows.contains(kernel.first) ||
             !second.contains(kernel.first);
    });
    return {missed, false};
  }
  // A profiler passes over only graphs and other processes. Otherwise, threads or processes have launched in
  // another order.
  const bool has_too_few = total_of(rows) < set.size();
  const bool may_pass_over = std::any_of(list.launches.begin(), list.launches.end(), [&](const auto& launch) {
    return launch.is_in_graph || (launch.process > 0 && has_too_few);
  });
  return may_pass_over || excess_of(rows, expected).empty() ? Shortfall{missed}
                                                            : Shortfall{.is_all_known = false};
}

void trace_for(const Case& known, const Attempt& attempt) {
  const Recipe& recipe = attempt.recipe;
  if (!known.inquiry().profiler.abilities().traces) return;
  // A program that the profiler ends may have no end of its own, and only plain counts can bound its trace.
  if (const Selection counts = counts_of(known, recipe); counts.kill) {
    const bool is_bounded =
        known.typed() != nullptr && known.typed()->selection_of(known.typed()->typed()) == counts;
    if (!is_bounded || attempt.changes.empty()) return;
  }
  known.baseline(recipe);
  const std::optional<LaunchSet> chosen = launches_chosen(known, recipe);
  const LaunchTally& rows = attempt.delivery->launches;
  if (!chosen || rows.empty() || !traced_launches(known, recipe)->is_whole) return;
  const LaunchList& list = *traced_launches(known, recipe);
  const std::optional<LaunchSet> outside = chosen_outside_graphs(known, recipe);
  if (outside && outside != chosen && tally_of(list, *outside) == rows && tally_of(list, *chosen) == rows)
    ask_whether_graphs_count(known, recipe);
  if (shortfall_of(known, attempt, *chosen).needs_second_trace) known.second_trace(recipe);
}

}  // namespace metric_bisect
