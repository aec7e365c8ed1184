// What an attempt lacks of what the user asked for. No investigator has to remember to say so.
#include <algorithm>
#include <set>
#include <string>

#include "diagnose/case.h"

namespace metric_bisect {

Strings Case::missing_metrics(const Attempt& attempt) {
  const std::set<std::string> measured(attempt.measured.begin(), attempt.measured.end());
  Strings missing;
  for (const auto& name : asked_) {
    if (measured.contains(name)) continue;
    // A section may have been collected as the metrics that it stands for.
    // After an interrupt the profiler cannot be asked, and the whole section then counts as missing.
    if (!members_.contains(name))
      stop_of([&] { members_[name] = inquiry.profiler.metrics_in(inquiry.items_of(Strings{name}).front()); });
    Strings lacking = members_[name];
    const auto found =
        std::erase_if(lacking, [&](const std::string& member) { return measured.contains(member); });
    append(missing, found == 0 ? Strings{name} : lacking);
  }
  std::sort(missing.begin(), missing.end());
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  return missing;
}

void Case::add_lost_options(const Attempt& attempt, Losses& losses) const {
  const Grammar& grammar = typed()->grammar();
  const TypedCommand command = attempt.recipe.command.value_or(TypedCommand{});
  for (const TypedOption& option : typed()->typed().options) {
    // The metrics are counted by themselves, and the additions say what became of the clocks.
    if (grammar.has_role(option.name, Role::measures) || option.name == "clock-control") continue;
    if (command.has_as_typed(option) || contains(attempt.respelt, option.text())) continue;
    const Argument text = private_text(option.text());
    if (grammar.has_role(option.name, Role::filters)) {
      losses.others.push_back(say("It does not profile what `{}` asks for.", text));
    } else if (grammar.has_role(option.name, Role::records_more) &&
               !contains(Strings{"none", "false"}, option.value)) {
      losses.others.push_back(say("It does not record what `{}` asks for.", text));
    } else if (grammar.has_role(option.name, Role::names_a_file)) {
      losses.others.push_back(say("It does not write the file of `{}`.", text));
    } else {
      losses.options.push_back(option.text());
    }
  }
}

Losses Case::losses_of(const Attempt& attempt) {
  const Recipe& recipe = attempt.recipe;
  Losses losses{
      .metrics = missing_metrics(attempt), .kernels = recipe.skipped_kernels, .others = attempt.losses};
  Strings missed = missed_kernels;
  std::erase_if(missed, [&](const std::string& kernel) {
    return contains(attempt.kernels, kernel) || contains(losses.kernels, kernel);
  });
  // ncu gives a graph that it measures whole this name.
  const bool has_whole_graphs = attempt.last_run.launch_counts.value_or(LaunchCounts{}).whole_graphs > 0 ||
                                contains(attempt.kernels, "graph");
  if (!has_whole_graphs) {
    append(losses.kernels, missed);
  } else if (!missed.empty() && losses.others.empty()) {
    losses.others.push_back(
        say("It has a row for the whole graph, and none of their own for {}.", listed_names(missed)));
  }
  if (typed() != nullptr) add_lost_options(attempt, losses);
  const bool has_own_count = typed() != nullptr && typed()->counts_of(typed()->typed()).launch_count;
  if (recipe.window && !has_own_count)
    losses.others.push_back(say("It profiles only the first {}.",
                                count_of(static_cast<std::size_t>(recipe.window->count), "launch")));
  if (recipe.per_kernel)
    losses.others.push_back(say("It profiles only the first {} of each kernel and shape.",
                                count_of(static_cast<std::size_t>(*recipe.per_kernel), "launch")));
  if (!attempt.collection) return losses;
  const Merged& merged = attempt.collection->merged;
  for (const auto& problem : merged.problems)
    losses.others.push_back(say("{}.", private_text(upper(problem.substr(0, 1)) + problem.substr(1))));
  if (const std::size_t rows = merged.rows_with_holes(); rows > 0)
    losses.others.push_back(say("Some values are missing for {}.", count_of(rows, "launch")));
  if (const auto overlapping = attempt.last_run.launch_counts.value_or(LaunchCounts{}).left_out;
      overlapping.contains(LeftOut::must_overlap))
    losses.others.push_back(describe_left_out(LeftOut::must_overlap, overlapping.at(LeftOut::must_overlap)));
  return losses;
}

}  // namespace metric_bisect
