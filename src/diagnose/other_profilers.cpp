#include "diagnose/other_profilers.h"

#include <optional>
#include <set>
#include <string>

#include "base/files.h"
#include "environment/toolkit.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostOtherVersions = 3;

// These runs need no GPU and only propose groups, so they stay out of the log.
class ConfigurationOracle : public Oracle {
 public:
  ConfigurationOracle(const Inquiry& inquiry, Profiler& profiler, const Strings& names,
                      std::optional<int> max_passes)
      : inquiry_(inquiry), profiler_(profiler), names_(names), max_passes_(max_passes) {}

  std::vector<Outcome> run(const std::vector<MetricSet>& sets, Step /*step*/) override {
    std::vector<Outcome> outcomes;
    for (const MetricSet& set : sets) {
      const Probe probe{{.items = metric_items(names_of(set, names_))},
                        {.timeout = inquiry_.tools.query_timeout}};
      outcomes.push_back(within_pass_limit(inquiry_.executor.run(profiler_, probe).outcome, max_passes_));
    }
    return outcomes;
  }

 private:
  const Inquiry& inquiry_;
  Profiler& profiler_;
  const Strings& names_;
  std::optional<int> max_passes_;
};

// Splits the items that are left, with sections and their like opened, into groups that CUPTI can configure.
std::vector<Strings> groups_for_cupti(Case& state, const ProfilerChoice& choice,
                                      std::optional<int> max_passes) {
  const Inquiry& inquiry = state.inquiry;
  // Without a chip, CUPTI has already failed to see the device.
  if (inquiry.target.chip.empty() || !backend_of(inquiry.target).command_line) return {};
  Profiler* cupti = nullptr;
  try {
    cupti = &state.open(choice).first;
  } catch (const Blocked&) {
    return {};
  }
  std::set<std::string> known;
  for (const Item& item : inquiry.items_of(state.metrics_left())) {
    Strings members = inquiry.profiler.metrics_in(item);
    if (members.empty()) members = {spelling_of(item)};
    std::erase_if(members, [&](const std::string& name) { return !cupti->catalog().knows(name); });
    known.insert(members.begin(), members.end());
  }
  if (known.empty()) return {};
  const Strings names(known.begin(), known.end());
  const Items items = metric_items(names);
  ConfigurationOracle oracle(inquiry, *cupti, names, max_passes);
  const Solution solution = search(oracle, {.items = items,
                                            .order = first_metrics(items.size()).list(),
                                            .limits_passes = max_passes.has_value(),
                                            .explain_pass_limit = false,
                                            .steadiness = Steadiness::steady});
  std::vector<Strings> groups;
  for (const Group& group : solution.groups.value_or(std::vector<Group>{}))
    groups.push_back(names_of(group.metrics, names));
  return groups;
}

}  // namespace

Edits use_own_collector(Case& state, const Recipe& recipe) {
  const Target& target = state.inquiry.target;
  const ExternalProfiler* program = state.inquiry.profiler.as_program();
  if (program == nullptr || !command_line_of(backend_of(target)).has_table) return {};
  const std::optional<Selection> selection = program->selection_of(program->command_of(recipe));
  if (!selection) return {};
  const ProfilerChoice cupti{ProfilerKind::cupti, target.helper_cupti,
                             state.typed() == nullptr ? target.selection : *selection};
  Edit edit{.recipe = {.stage = Stage::program,
                       .groups = groups_for_cupti(state, cupti, std::nullopt),
                       .profiler = cupti,
                       .environment = recipe.environment,
                       .replay = Replay::application},
            .changes = {say("Use metric-bisect's own collector, which never replays a kernel and takes about "
                            "1 ms for a launch.")},
            .name = say("metric-bisect's own collector")};
  if (edit.recipe.groups.empty()) return {};
  // Its selection has the command's filters, and it follows every process and range without being told.
  for (const TypedOption& option : recipe.command.value_or(TypedCommand{}).options) {
    const Grammar& grammar = program->grammar();
    if (grammar.has_role(option.name, Role::filters) || grammar.has_role(option.name, Role::enables) ||
        option.name == "kill")
      edit.respelt.push_back(option.text());
  }
  return {edit};
}

std::vector<Strings> one_pass_groups(Case& state) {
  return groups_for_cupti(state, {ProfilerKind::cupti, state.inquiry.target.helper_cupti}, 1);
}

Edits use_other_versions(Case& state, const Recipe& recipe) {
  const Target& own = state.inquiry.target;
  if (!backend_of(own).command_line) return {};
  Strings paths = state.inquiry.job.other_versions;
  append(paths, installed_versions(std::string(backend_of(own).name)));
  std::set<std::string> versions{own.profiler_version};
  Edits edits;
  for (const auto& path : paths) {
    if (edits.size() == kMostOtherVersions || same_file(path, own.profiler_path)) continue;
    try {
      Edit edit{.recipe = recipe, .name = say("another version")};
      edit.recipe.profiler = {own.profiler, path, own.selection};
      const auto [profiler, target] = state.open(*edit.recipe.profiler);
      if (!versions.insert(target.profiler_version).second) continue;
      if (edit.recipe.command) edit.recipe.command->profiler = profiler.as_program()->typed().profiler;
      edit.changes = {
          say("Use {} {}, which is installed too.", backend_of(target).title, target.profiler_version)};
      edits.push_back(std::move(edit));
    } catch (const Blocked&) {
      continue;
    }
  }
  return edits;
}

}  // namespace metric_bisect
