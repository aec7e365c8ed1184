// The commonest fault with metrics: the profiler's message names the bad ones. Each is tried by itself, on
// the built-in kernel and with none of the user's options, so that this costs no run of the program.
#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/case.h"
#include "diagnose/findings.h"
#include "model/metric_name.h"

namespace metric_bisect {
namespace {

// With more, the search takes fewer probes.
constexpr std::size_t kMostNamedMetrics = 4;

// ncu answers a name with each of its suffixes.
Strings named_by(const Outcome& outcome, const Strings& metrics) {
  Strings suspects;
  for (const auto& metric : metrics) {
    const auto names_it = [&](const std::string& named) { return base_of(named) == base_of(metric); };
    const bool is_named =
        outcome.shows({kNoValue})
            ? contains(outcome.suspects, metric) || contains(outcome.suspects, base_of(metric))
            : std::any_of(outcome.suspects.begin(), outcome.suspects.end(), names_it);
    if (is_named) suspects.push_back(metric);
  }
  return suspects;
}

// Nothing if they cannot all be taken out, or if that leaves nothing to measure.
std::optional<Recipe> without_metrics(const Case& state, Recipe recipe, const Strings& metrics) {
  if (recipe.groups.empty() && recipe.command) {
    recipe.command = state.typed()->without_metrics(*recipe.command, metrics);
    return recipe.command ? std::optional(recipe) : std::nullopt;
  }
  for (Strings& group : recipe.groups)
    std::erase_if(group, [&](const std::string& name) { return contains(metrics, name); });
  std::erase(recipe.groups, Strings{});
  return recipe.groups.empty() ? std::nullopt : std::optional(recipe);
}

}  // namespace

Lead investigate_named_metrics(Case& state, const Attempt& attempt) {
  const Inquiry& inquiry = state.inquiry;
  const bool searches_other_metrics =
      attempt.recipe.groups.empty() && (!inquiry.job.metrics.items.empty() || inquiry.job.first_only);
  if (!attempt.failed_as(Category::bad_metric) || attempt.recipe.profiler || searches_other_metrics)
    return {};
  const Strings left = state.metrics_left();
  const Strings suspects =
      named_by(attempt.result(), names_of_kind(inquiry.items_of(left), ItemKind::metric));
  if (suspects.empty() || suspects.size() > kMostNamedMetrics || suspects.size() == left.size() ||
      !without_metrics(state, attempt.recipe, suspects))
    return {};

  Strings bad;
  std::vector<std::size_t> evidence;
  Outcome first;
  for (const auto& metric : suspects) {
    const bool has_builtin = inquiry.profiler.abilities().runs_builtin;
    const ProbeResult alone = inquiry.control(say("the metric that the error names"),
                                              {.stage = has_builtin ? Stage::builtin : Stage::program,
                                               .items = metric_items({metric}),
                                               .environment = attempt.recipe.environment,
                                               .first_launch_only = !has_builtin});
    if (!alone.outcome.shows(attempt.result().signature)) continue;
    if (bad.empty()) first = alone.outcome;
    bad.push_back(metric);
    evidence.push_back(alone.probe);
  }
  if (bad.empty()) return {};
  Finding finding = finding_for_bad_metrics(inquiry, bad, first);
  finding.evidence = evidence;
  finding.own_runs = {1, 1};
  if (!attempt.commands.empty()) finding.reproducer = attempt.commands.back();
  state.casebook.add(std::move(finding));
  // The profiler may name the next bad metric in the very same words.
  Lead lead{.is_past_it = [](const Attempt& /*after*/) { return true; }};
  lead.add({{without_metrics(state, attempt.recipe, bad).value(), {say("Leave out what fails by itself.")}}});
  return lead;
}

}  // namespace metric_bisect
