#include "diagnose/losses.h"

#include <algorithm>
#include <set>

#include "diagnose/launches.h"

namespace metric_bisect {
namespace {

// Stands for all the launches of a program that could not be traced.
constexpr double kUncountedLaunches = 1e12;
// Rows for whole graphs are better than none, and worse than any launch of their own.
constexpr double kWorthOfWholeGraphs = 0.5;

// Returns how many items the attempt measures. A part of a section counts as that share of one.
double count_metrics(const Case& known, const Attempt& attempt, Losses& losses) {
  const Strings names = known.metrics_of(attempt.recipe);
  const std::set<std::string> measured(names.begin(), names.end());
  std::set<std::string> missing;
  double items = 0;
  for (const auto& name : known.asked()) {
    // A section may have been collected as the metrics that it stands for.
    Strings lacking = measured.contains(name) ? Strings{name} : known.members_of(name);
    const auto members = static_cast<double>(lacking.size());
    const auto found =
        std::erase_if(lacking, [&](const std::string& member) { return measured.contains(member); });
    if (found == 0) lacking = {name};
    if (found > 0) items += static_cast<double>(found) / members;
    missing.insert(lacking.begin(), lacking.end());
  }
  losses.metrics.assign(missing.begin(), missing.end());
  return items;
}

void add_lost_options(const ExternalProfiler& profiler, const Recipe& recipe, Losses& losses) {
  const Grammar& grammar = profiler.grammar();
  const std::vector<TypedOption> options = recipe.command.value_or(TypedCommand{}).options;
  // Our own collector takes over the command's filters, and nothing else.
  const bool is_own_collector = recipe.profiler && recipe.profiler->kind == ProfilerKind::cupti;
  // A replay mode or the like may have taken an option out again.
  const std::vector<TypedOption> spelt = profiler.command_of(recipe).options;
  const auto is_in_the_run = [&](const TypedOption& option) {
    if (is_own_collector) return option.name == "kill";
    return std::any_of(spelt.begin(), spelt.end(),
                       [&](const TypedOption& each) { return each.name == option.name; });
  };
  const bool has_counts = profiler.counts_of(profiler.typed()).has_counts();
  for (const TypedOption& typed : profiler.typed().options) {
    const auto found = std::find_if(options.begin(), options.end(),
                                    [&](const TypedOption& option) { return option.origin == typed.origin; });
    const TypedOption* now = found == options.end() ? nullptr : &*found;
    const auto is = [&](Role role) {
      return grammar.has_role(now == nullptr ? typed.name : now->name, role);
    };
    const Argument text = private_text(typed.text());
    if (is(Role::filters)) {
      if (profiler.keeps_meaning(typed, now)) continue;
      losses.others.push_back(now == nullptr
                                  ? say("It does not profile what `{}` asks for.", text)
                                  : say("It has `{}` in place of `{}`, which may not be what you meant.",
                                        private_text(now->text()), text));
    } else if (is(Role::measures) || is(Role::enables) || (now != nullptr && is_in_the_run(*now))) {
      continue;
    } else if (is(Role::records_more) && !contains(Strings{"none", "false"}, typed.value)) {
      losses.others.push_back(say("It does not record what `{}` asks for.", text));
    } else if (now == nullptr && has_counts && !typed.value.empty() && !grammar.lists(typed.name)) {
      losses.others.push_back(
          say("It runs without `{}`. If that was meant to choose launches, it has other ones.", text));
    } else if (is(Role::names_a_file)) {
      losses.others.push_back(say("It does not write the file of `{}`.", text));
    } else {
      losses.options.push_back(typed.text());
    }
  }
}

// The text of --run and a framework's own profiler give no rows, so nothing is claimed of their launches.
bool has_launches(const Target& target) {
  return !target.program.empty() && !backend_of(target).is_framework && !backend_of(target).is_users_command;
}

// With no set to compare with, only what the recipe itself gives up can be named.
double count_untraced_launches(const Case& known, const Attempt& attempt, Losses& losses) {
  const Recipe& recipe = attempt.recipe;
  const std::size_t other_losses = losses.others.size();
  losses.kernels = recipe.skipped_kernels;
  if (recipe.window && !(recipe.command && known.typed()->counts_of(*recipe.command).launch_count))
    losses.others.push_back(say("It profiles only the first {}.",
                                count_of(static_cast<std::size_t>(recipe.window->count), "launch")));
  if (recipe.per_kernel)
    losses.others.push_back(say("It profiles only the first {} of each kernel and shape.",
                                count_of(static_cast<std::size_t>(*recipe.per_kernel), "launch")));
  const Baseline* baseline = known.baseline_so_far(recipe);
  const bool has_none_to_miss = baseline != nullptr && baseline->launches_nothing() &&
                                makes_timelines(backend_of(known.inquiry().target));
  if (attempt.has_run() && has_launches(known.inquiry().target) && !has_none_to_miss)
    losses.unchecked = {
        traced_launches(known, recipe) == nullptr
            ? say("No trace lists the program's launches, so it is unknown whether any are missing.")
            : say("The trace cannot tell which launches were asked for, so it is unknown whether any are "
                  "missing.")};
  if (recipe.recount && recipe.recount->skip == 0)
    losses.unchecked.push_back(
        say("So it counts from the first launch, and may have some that you skipped."));
  if (losses.kernels.empty() && losses.others.size() == other_losses && attempt.losses.empty())
    return kUncountedLaunches;
  return attempt.has_run() ? static_cast<double>(total_of(attempt.delivery->launches)) + 1
                           : kUncountedLaunches / 2;
}

// Returns how many of the launches that were asked for it has.
double count_launches(const Case& known, const Attempt& attempt, Losses& losses) {
  const std::optional<LaunchSet> asked = launches_asked_for(known, attempt.recipe);
  if (!asked || (attempt.has_run() && attempt.delivery->launches.empty() && attempt.losses.empty()))
    return count_untraced_launches(known, attempt, losses);
  const LaunchList& list = *traced_launches(known, attempt.recipe);
  const LaunchTally wanted = tally_of(list, *asked);
  const std::optional<LaunchSet> chosen = launches_chosen(known, attempt.recipe);

  LaunchTally got = tally_of(list, chosen ? in_both(*asked, *chosen) : *asked);
  std::optional<LaunchSet> profiled = chosen;
  for (const auto& kernel : attempt.recipe.skipped_kernels) got.erase(kernel);
  if (attempt.has_run()) {
    const Shortfall shortfall = chosen ? shortfall_of(known, attempt, *chosen)
                                       : Shortfall{excess_of(got, attempt.delivery->launches)};
    got = shortfall.counted_instead ? tally_of(list, in_both(*asked, *shortfall.counted_instead))
                                    : excess_of(got, shortfall.missed);
    if (shortfall.counted_instead) profiled = shortfall.counted_instead;
    const bool runs_have_differed =
        std::any_of(known.attempts().begin(), known.attempts().end(),
                    [](const Attempt& each) { return each.result().shows({kRunsDiffer}); });
    if (!shortfall.is_all_known || runs_have_differed)
      losses.unchecked = {
          say("The program's launches differ from run to run, so it is unknown whether any are missing.")};
  }

  if (const std::size_t more = profiled ? without(*profiled, *asked).size() : 0; more > 0)
    losses.unchecked.push_back(say("It also has {} that you did not ask for.", count_of(more, "launch")));

  LaunchTally lost = excess_of(wanted, got);
  losses.launches = total_of(lost);
  // ncu gives a graph that it measures whole this name.
  const bool has_whole_graphs = attempt.last_run().launch_counts.value_or(LaunchCounts{}).whole_graphs > 0 ||
                                (attempt.has_run() && attempt.delivery->launches.contains("graph"));
  if (has_whole_graphs && !lost.empty()) {
    losses.others.push_back(say("It has a row for the whole graph, and none of their own for {}.",
                                listed_names(kernels_in(lost))));
    return static_cast<double>(total_of(got)) + kWorthOfWholeGraphs;
  }
  for (const auto& kernel : kernels_in(lost)) {
    if (got.contains(kernel)) continue;
    losses.kernels.push_back(kernel);
    lost.erase(kernel);
  }
  if (!lost.empty())
    losses.others.push_back(say("It lacks {} of the {} that you asked for, among them {}.",
                                with_commas(losses.launches), count_of(asked->size(), "launch"),
                                listed_launches(lost)));
  return static_cast<double>(total_of(got));
}

// Returns the share of the rows that have all their values.
double add_lost_values(const Delivery& delivery, Losses& losses) {
  const Merged& merged = delivery.collection->merged;
  for (const auto& problem : merged.problems)
    losses.others.push_back(say("{}.", private_text(upper(problem.substr(0, 1)) + problem.substr(1))));
  if (const auto left_out = delivery.last_run.launch_counts.value_or(LaunchCounts{}).left_out;
      left_out.contains(LeftOut::must_overlap))
    losses.others.push_back(describe_left_out(LeftOut::must_overlap, left_out.at(LeftOut::must_overlap)));
  const std::size_t rows = merged.rows_with_holes();
  if (rows == 0) return 1;
  losses.others.push_back(say("Some values are missing for {}.", count_of(rows, "launch")));
  return 1 - static_cast<double>(rows) / static_cast<double>(2 * merged.table.rows.size());
}

}  // namespace

Yield yield_of(const Case& known, const Attempt& attempt) {
  Losses losses{.others = attempt.losses};
  if (known.typed() != nullptr) add_lost_options(*known.typed(), attempt.recipe, losses);
  const std::size_t concessions = losses.others.size();
  double values = count_metrics(known, attempt, losses);
  values *= count_launches(known, attempt, losses);
  if (attempt.worked()) values *= add_lost_values(*attempt.delivery, losses);
  return {values, std::move(losses), concessions};
}

Argument listed_launches(const LaunchTally& tally) {
  Strings parts;
  for (const auto& [kernel, count] : tally) parts.push_back(with_commas(count) + " of " + kernel);
  return listed_names(parts);
}

}  // namespace metric_bisect
