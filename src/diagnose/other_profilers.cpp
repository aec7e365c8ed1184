#include "diagnose/other_profilers.h"

#include <algorithm>
#include <set>

#include "base/files.h"
#include "profilers/external.h"
#include "profilers/toolkit.h"
#include "profilers/wrapper.h"
#include "search/search.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostOtherVersions = 3;

// CUPTI on the inquiry's device and program.
class OwnCollector {
 public:
  OwnCollector(const Inquiry& inquiry, const Selection& selection)
      : inquiry_(inquiry),
        target_{.devices = inquiry.target.devices,
                .launcher = inquiry.target.launcher,
                .program = unprofiled_command(inquiry.target),
                .selection = selection,
                .input_path = inquiry.target.input_path,
                .input_name = inquiry.target.input_name,
                .profiler_path = inquiry.target.helper_cupti} {
    // Without a chip, CUPTI has already failed to see the device.
    if (inquiry.target.chip.empty() || !backend_of(inquiry.target).command_line) return;
    try {
      profiler_ = open_profiler(target_, inquiry.tools);
    } catch (const Blocked&) {
      profiler_.reset();
    }
  }

  Profiler* profiler() const { return profiler_.get(); }
  const Target& target() const { return target_; }

  // Splits the recipe's items, with sections and their like opened, into groups that CUPTI can configure.
  OnePassGroups groups_for(const Recipe& recipe, std::optional<int> max_passes) const {
    OnePassGroups result;
    const Strings names = known_metrics(recipe, result.left_over);
    if (names.empty()) return result;
    const Items items = metric_items(names);
    ConfigurationOracle oracle(inquiry_, *profiler_, names, max_passes);
    const Solution solution = search(oracle, {.items = items,
                                              .order = first_metrics(items.size()).list(),
                                              .limits_passes = max_passes.has_value(),
                                              .explain_pass_limit = false,
                                              .steadiness = Steadiness::steady});
    for (const Group& group : solution.groups.value_or(std::vector<Group>{}))
      result.groups.push_back(names_of(group.metrics, names));
    append(result.left_over, names_of(solution.faults.failing_alone(), names));
    return result;
  }

 private:
  // These runs need no GPU and only propose groups, so they stay out of the log.
  class ConfigurationOracle : public Oracle {
   public:
    ConfigurationOracle(const Inquiry& inquiry, Profiler& profiler, const Strings& names,
                        std::optional<int> max_passes)
        : inquiry_(inquiry), profiler_(profiler), names_(names), max_passes_(max_passes) {}

    std::vector<Outcome> run(const std::vector<MetricSet>& sets, Step /*step*/) override {
      std::vector<Outcome> outcomes;
      for (const MetricSet& set : sets) {
        const Trial trial{.stage = Stage::configuration,
                          .items = metric_items(names_of(set, names_)),
                          .timeout = inquiry_.tools.query_timeout};
        outcomes.push_back(within_pass_limit(inquiry_.executor.run(profiler_, trial).outcome, max_passes_));
      }
      return outcomes;
    }

   private:
    const Inquiry& inquiry_;
    Profiler& profiler_;
    const Strings& names_;
    std::optional<int> max_passes_;
  };

  // Sorted.
  Strings known_metrics(const Recipe& recipe, Strings& unknown) const {
    std::set<std::string> known;
    for (const Item& item : inquiry_.items_of(inquiry_.metrics)) {
      if (contains(recipe.remedy.missing_metrics, spelling_of(item))) continue;
      Strings names = inquiry_.profiler.metrics_in(item);
      if (names.empty()) names = {spelling_of(item)};
      for (const auto& name : names) {
        if (profiler_->catalog().knows(name)) {
          known.insert(name);
        } else if (!contains(unknown, name)) {
          unknown.push_back(name);
        }
      }
    }
    return {known.begin(), known.end()};
  }

  const Inquiry& inquiry_;
  Target target_;
  std::unique_ptr<Profiler> profiler_;
};

}  // namespace

void try_own_collector(const Inquiry& inquiry, const Recipe& recipe, Workbench& bench) {
  const ExternalProfiler* program = inquiry.profiler.as_program();
  if (program == nullptr || !command_line_of(backend_of(inquiry.target)).has_table) return;
  const std::optional<Selection> selection = program->selection_of(program->recipe_for(recipe.trial));
  if (!selection) return;
  const OwnCollector collector(inquiry,
                               inquiry.target.typed_command.empty() ? inquiry.target.selection : *selection);
  if (collector.profiler() == nullptr) return;
  const OnePassGroups plan = collector.groups_for(recipe, std::nullopt);
  if (plan.groups.empty()) return;

  Recipe own{.trial = {.replay = Replay::application}, .groups = plan.groups, .remedy = recipe.remedy};
  own.remedy.changes.push_back(say(Say::use_own_collector));
  append(own.remedy.missing_metrics, plan.left_over);
  bench.record(
      bench.attempt(own, say(Say::control_own_collector), *collector.profiler(), collector.target()));
}

OnePassGroups propose_one_pass_groups(const Inquiry& inquiry, const Recipe& recipe) {
  const OwnCollector collector(inquiry, {});
  return collector.profiler() == nullptr ? OnePassGroups{} : collector.groups_for(recipe, 1);
}

void try_other_versions(const Inquiry& inquiry, const Recipe& recipe, Workbench& bench) {
  if (inquiry.profiler.as_program() == nullptr) return;
  Strings paths = inquiry.job.other_versions;
  append(paths, installed_versions(std::string(backend_of(inquiry.target).name)));
  std::set<std::string> versions{inquiry.target.profiler_version};
  for (const auto& path : paths) {
    if (versions.size() > kMostOtherVersions || bench.has_remedy_without_loss(recipe.remedy)) return;
    if (same_file(path, inquiry.target.profiler_path)) continue;
    Target target = inquiry.job.target;
    target.profiler_path = path;
    try {
      const auto profiler = open_profiler(target, inquiry.tools);
      if (!versions.insert(target.profiler_version).second) continue;
      Recipe other = recipe;
      if (other.trial.command) other.trial.command->profiler = profiler->as_program()->typed().profiler;
      other.remedy.changes.push_back(
          say(Say::use_other_version, backend_of(target).title, target.profiler_version));
      bench.record(bench.attempt(other, say(Say::control_other_version), *profiler, target));
    } catch (const Blocked&) {
      continue;
    }
  }
}

}  // namespace metric_bisect
