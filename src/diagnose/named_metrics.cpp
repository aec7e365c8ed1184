#include "diagnose/named_metrics.h"

#include <algorithm>

#include "diagnose/findings.h"
#include "model/metric_name.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

// With more, the search takes fewer probes.
constexpr std::size_t kMostNamedMetrics = 4;

// ncu answers a name with each of its suffixes.
Strings listed_suspects(const Inquiry& inquiry, const Outcome& outcome, const Strings& already_out) {
  Strings suspects;
  for (const auto& metric : names_of_kind(inquiry.items_of(inquiry.metrics), ItemKind::metric)) {
    const auto names_it = [&](const std::string& named) { return base_of(named) == base_of(metric); };
    const bool is_named =
        outcome.shows({kNoValue})
            ? contains(outcome.suspects, metric) || contains(outcome.suspects, base_of(metric))
            : std::any_of(outcome.suspects.begin(), outcome.suspects.end(), names_it);
    if (is_named && !contains(already_out, metric)) suspects.push_back(metric);
  }
  return suspects;
}

// Returns whether all of them could be taken out.
bool take_out(const Inquiry& inquiry, const Strings& metrics, Recipe& recipe) {
  if (!recipe.groups.empty()) {
    for (Strings& group : recipe.groups)
      std::erase_if(group, [&](const std::string& name) { return contains(metrics, name); });
    std::erase(recipe.groups, Strings{});
    return !recipe.groups.empty();
  }
  const ExternalProfiler* program = inquiry.profiler.as_program();
  if (program == nullptr || !recipe.trial.command) return false;
  recipe.trial.command = program->without_metrics(*recipe.trial.command, metrics);
  return recipe.trial.command.has_value();
}

}  // namespace

std::optional<Finding> take_out_named_metrics(const Inquiry& inquiry, const Outcome& outcome,
                                              Recipe& recipe) {
  if (!outcome.failed() || outcome.category != Category::bad_metric) return std::nullopt;
  const Strings suspects = listed_suspects(inquiry, outcome, recipe.remedy.missing_metrics);
  const bool leaves_some = suspects.size() + recipe.remedy.missing_metrics.size() < inquiry.metrics.size();
  Recipe without_suspects = recipe;
  if (suspects.empty() || suspects.size() > kMostNamedMetrics || !leaves_some ||
      !take_out(inquiry, suspects, without_suspects))
    return std::nullopt;

  Strings bad;
  std::vector<std::size_t> evidence;
  Outcome first;
  for (const auto& metric : suspects) {
    Trial trial = recipe.trial;
    trial.stage = Stage::program;
    trial.items = metric_items({metric});
    trial.first_launch_only = true;
    const Outcome alone = inquiry.control(say(Say::control_named_metric), trial).outcome;
    if (!alone.shows(outcome.signature)) continue;
    if (bad.empty()) first = alone;
    bad.push_back(metric);
    evidence.push_back(inquiry.executor.probes().size() - 1);
  }
  if (bad.empty()) return std::nullopt;
  take_out(inquiry, bad, recipe);
  append(recipe.remedy.missing_metrics, bad);
  add_once(recipe.remedy.changes, say(Say::drop_metrics));
  Finding finding = finding_for_bad_metrics(inquiry, bad, first);
  finding.evidence = evidence;
  finding.own_runs = {1, 1};
  return finding;
}

}  // namespace metric_bisect
