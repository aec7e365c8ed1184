#include "diagnose/workarounds.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/files.h"
#include "diagnose/launches.h"
#include "environment/toolkit.h"
#include "model/kernel_name.h"
#include "search/search.h"

namespace metric_bisect {
namespace {

constexpr std::int64_t kLaunchesOfEachKernel = 2;
constexpr std::size_t kMostOnePassGroups = 50;
constexpr std::size_t kMostOtherVersions = 3;
// A longer list would take hundreds of runs under application replay. It is tried only where the user has
// typed it in a command, or has asked for the data.
constexpr std::size_t kMostMetricsToTry = 100;

// What the findings say stands in the way.
struct Obstacles {
  bool program_breaks = false;
  Strings unreplayable;  // kernels that work in one pass
  Strings unprofilable;  // kernels that break the program even then
  Strings overlapping;   // those of them that have to run beside another kernel
  Strings unexplained;   // those of them for which no probe has shown why
  bool has_deadline = false;
  bool launches_are_missed = false;
  bool profiler_is_at_fault = false;

  bool blames_no_kernel() const { return unreplayable.empty() && unprofilable.empty(); }
};

Obstacles obstacles_of(const Case& known) {
  Obstacles all{.launches_are_missed = known.has_found<MissedKernels>()};
  for (const Finding& finding : known.answer().findings) {
    if (const auto* breaks = finding.as<BreaksProgram>()) {
      all.program_breaks = true;
      const bool is_of_replay =
          finding.breakage == Breakage::not_replayable || finding.breakage == Breakage::out_of_memory;
      if (finding.breakage == Breakage::other) append(all.unexplained, breaks->kernels);
      append(is_of_replay ? all.unreplayable : all.unprofilable, breaks->kernels);
      if (finding.breakage == Breakage::must_overlap) append(all.overlapping, breaks->kernels);
      if (finding.breakage == Breakage::deadline) all.has_deadline = true;
    }
    const auto categories = {Category::version_mismatch, Category::unsupported_gpu, Category::internal,
                             Category::crash};
    // nsys has nothing to vary but itself, and another one may be whole where this one lacks a part.
    const bool may_be_nsys =
        makes_timelines(backend_of(known.inquiry().target)) && finding.category != Category::application &&
        finding.signature.rule != kFailsWhenRerun && finding.category != Category::timeout;
    if (finding.as<GeneralFault>() != nullptr &&
        (may_be_nsys ||
         std::find(categories.begin(), categories.end(), finding.category) != categories.end()))
      all.profiler_is_at_fault =
          !known.inquiry().target.program.empty() && known.inquiry().job.task == Task::diagnose;
  }
  return all;
}

// The attempt's recipe with these kernels left out, and this kind of replay.
Edit edit_of(const Case& known, const Attempt& attempt, const Message& name, const Strings& skipped,
             std::optional<Replay> replay = {}) {
  const Inquiry& inquiry = known.inquiry();
  Recipe recipe = known.with_metrics_left(attempt.recipe);
  recipe.replay = replay;
  const bool is_too_long =
      inquiry.metrics.size() > kMostMetricsToTry && known.typed() == nullptr && !inquiry.job.collects;
  return {.recipe = with_kernels(known, recipe, {}, skipped), .is_tested = !is_too_long, .name = name};
}

// A back end's edits of the command, as edits of that recipe.
Edits edits_of_command(const Recipe& recipe, Edits edits) {
  for (Edit& edit : edits) {
    const std::optional<TypedCommand> command = edit.recipe.command;
    edit.recipe = recipe;
    edit.recipe.command = command;
    edit.proves.clear();
  }
  return edits;
}

// Null unless the attempt has failed under a profiler that is a program.
const ExternalProfiler* failed_program(const Case& known, const Attempt& attempt) {
  return attempt.worked() ? nullptr : known.inquiry().profiler.as_program();
}

// These probes need no GPU and only propose groups, so they stay out of the log.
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

// Splits the items, with sections and their like opened, into groups that CUPTI can configure. There are none
// if CUPTI cannot say. `own` is a recipe of our own collector.
std::vector<Strings> groups_for_cupti(const Case& known, const Recipe& own, const Strings& items,
                                      std::optional<int> max_passes) {
  // Without a chip, CUPTI has already failed to see the device.
  if (known.inquiry().target.chip.empty()) return {};
  Profiler* cupti = nullptr;
  try {
    cupti = &known.profiler_for(own).profiler;
  } catch (const Blocked&) {
    return {};
  }
  std::set<std::string> in_catalog;
  for (const auto& item : items) {
    Strings members = known.members_of(item);
    if (members.empty()) members = {item};
    std::erase_if(members, [&](const std::string& name) { return !cupti->catalog().knows(name); });
    in_catalog.insert(members.begin(), members.end());
  }
  if (in_catalog.empty()) return {};

  const Strings names(in_catalog.begin(), in_catalog.end());
  const Items metrics = metric_items(names);
  ConfigurationOracle oracle(known.inquiry(), *cupti, names, max_passes);
  const Solution solution = search(oracle, {.items = metrics,
                                            .order = first_metrics(metrics.size()).list(),
                                            .limits_passes = max_passes.has_value(),
                                            .explain_pass_limit = false,
                                            .steadiness = Steadiness::steady});
  std::vector<Strings> groups;
  for (const Group& group : solution.groups.value_or(std::vector<Group>{}))
    groups.push_back(names_of(group.metrics, names));
  return groups;
}

// The filters of the recipe's command as our own. Where they have no equal, the kernels that they choose
// serve.
std::optional<Selection> selection_like(const Case& known, const Recipe& recipe) {
  if (!recipe.command) return known.inquiry().target.selection;
  const ExternalProfiler& profiler = *known.typed();
  const TypedCommand command = profiler.command_of({.stage = Stage::typed, .command = recipe.command});
  if (std::optional<Selection> same = profiler.selection_of(command)) return same;
  const std::optional<LaunchSet> asked = launches_asked_for(known, recipe);
  if (!asked) return std::nullopt;
  Selection selection =
      profiler.selection_of(command.without({"kernel-name"})).value_or(profiler.counts_of(command));
  selection.kernel = whole_name_pattern(kernels_in(tally_of(*traced_launches(known, recipe), *asked)));
  return selection;
}

Edits use_application_replay(const Case& known, const Attempt& attempt) {
  const Obstacles obstacles = obstacles_of(known);
  const Abilities abilities = known.inquiry().profiler.abilities();
  const Strings& skipped = attempt.recipe.skipped_kernels;
  // Even for one pass, kernel replay saves and restores a kernel's memory.
  const auto may_be_helped = [&](const std::string& kernel) {
    return contains(skipped, kernel) || contains(obstacles.unexplained, kernel);
  };
  const bool has_kernel_to_help =
      !obstacles.unreplayable.empty() || obstacles.unprofilable != skipped || obstacles.blames_no_kernel();
  if (attempt.worked() || !obstacles.program_breaks || !has_kernel_to_help ||
      !std::all_of(obstacles.unprofilable.begin(), obstacles.unprofilable.end(), may_be_helped) ||
      (!abilities.replays_application && !abilities.runs_one_pass))
    return {};
  Edit edit = edit_of(known, attempt, say("program, application replay"), skipped, Replay::application);
  if (!obstacles.unreplayable.empty() && edit.is_tested) edit.basis = Basis::proof;
  return {edit};
}

Edits collect_in_single_passes(const Case& known, const Attempt& attempt) {
  const Obstacles obstacles = obstacles_of(known);
  if (failed_program(known, attempt) == nullptr || obstacles.unreplayable.empty() ||
      obstacles.unprofilable != attempt.recipe.skipped_kernels)
    return {};
  Edit edit = edit_of(known, attempt, say("program, one pass in each run"), obstacles.unprofilable);
  const Recipe own{.profiler = ProfilerChoice{ProfilerKind::cupti, known.inquiry().target.helper_cupti},
                   .environment = attempt.recipe.environment};
  edit.recipe.groups = groups_for_cupti(known, own, known.metrics_of(edit.recipe), 1);
  edit.recipe.stage = Stage::program;
  edit.changes = {say("Give each run one pass, so that no kernel is replayed.")};
  return edit.recipe.groups.empty() || edit.recipe.groups.size() > kMostOnePassGroups ? Edits{} : Edits{edit};
}

Edits let_kernels_overlap(const Case& known, const Attempt& attempt) {
  const ExternalProfiler* program = failed_program(known, attempt);
  if (program == nullptr || obstacles_of(known).overlapping.empty() ||
      !attempt.recipe.skipped_kernels.empty())
    return {};
  const Recipe recipe = known.with_metrics_left(attempt.recipe);
  return edits_of_command(recipe, program->edits_to_overlap(recipe.command.value_or(program->typed()),
                                                            known.baseline(recipe).facts));
}

Edits use_own_collector(const Case& known, const Attempt& attempt) {
  const Target& target = known.inquiry().target;
  const Obstacles obstacles = obstacles_of(known);
  // Our collector runs one kernel at a time too, so it has to leave out the kernels that must overlap.
  const bool is_no_better = !obstacles.overlapping.empty() &&
                            obstacles.overlapping == obstacles.unprofilable &&
                            obstacles.overlapping != attempt.recipe.skipped_kernels;
  const bool may_help =
      obstacles.launches_are_missed ||
      (!attempt.worked() && !is_no_better && (obstacles.program_breaks || obstacles.profiler_is_at_fault));
  if (!may_help || !attempt.losses.empty() || !backend_of(target).command_line ||
      !command_line_of(backend_of(target)).has_table)
    return {};
  const std::optional<Selection> selection = selection_like(known, attempt.recipe);
  if (!selection) return {};

  Edits edits;
  for (const Strings& skipped : {obstacles.overlapping, obstacles.unprofilable}) {
    Edit edit = edit_of(known, attempt, say("metric-bisect's own collector"), skipped);
    const std::optional<LaunchSet> wanted = launches_chosen(known, edit.recipe);
    Recipe& own = edit.recipe;
    own.profiler = ProfilerChoice{ProfilerKind::cupti, target.helper_cupti, *selection};
    own.groups = edits.empty() ? groups_for_cupti(known, own, known.metrics_of(own), std::nullopt)
                               : edits.front().recipe.groups;
    if (own.groups.empty()) return {};
    own.stage = Stage::program;
    own.replay = Replay::application;
    own = with_kernels(known, own, {}, skipped);
    if (wanted) own = covering(known, own, *wanted);
    edit.is_tested = true;
    edits.push_back(std::move(edit));
    // With every culprit left out, the user's own profiler does as well, unless it misses launches.
    if (!obstacles.launches_are_missed) break;
  }
  return edits;
}

// Application replay has failed because the runs differ, and the profiler may be told to bear with that.
Edits relax_application_replay(const Case& known, const Attempt& attempt) {
  const ExternalProfiler* program = failed_program(known, attempt);
  const auto differed =
      std::find_if(known.attempts().rbegin(), known.attempts().rend(), [](const Attempt& each) {
        return each.recipe.replay == Replay::application && each.result().shows({kRunsDiffer});
      });
  if (program == nullptr || differed == known.attempts().rend()) return {};
  const TypedCommand command = differed->recipe.command.value_or(program->typed());
  const TypedOption mode = make_option("replay-mode", "application");
  Edits edits = program->hints(command, mode, differed->result(), {});
  std::erase_if(edits, [](const Edit& edit) { return edit.losses.empty(); });
  return edits_of_command(differed->recipe, edits);
}

Edits profile_whole_graphs(const Case& known, const Attempt& attempt) {
  const Obstacles obstacles = obstacles_of(known);
  const ExternalProfiler* program = known.inquiry().profiler.as_program();
  if (program == nullptr || !attempt.losses.empty() ||
      (!obstacles.launches_are_missed && (attempt.worked() || !obstacles.program_breaks)) ||
      known.baseline(attempt.recipe).facts.launch_counts.value_or(LaunchCounts{}).graph_launches == 0)
    return {};
  Recipe recipe = known.with_metrics_left(attempt.recipe);
  recipe.replay.reset();
  return edits_of_command(recipe, program->edits_for_whole_graphs(recipe.command.value_or(program->typed())));
}

// The kernels that application replay cannot help go first, and the others only if that replay fails.
Edits leave_out_kernels(const Case& known, const Attempt& attempt) {
  const Obstacles obstacles = obstacles_of(known);
  if (attempt.worked() || obstacles.blames_no_kernel()) return {};
  const auto leaving_out = [&](const Strings& kernels, std::optional<Replay> replay) {
    Edit edit = edit_of(known, attempt, say("program, all but {}", listed_names(kernels)), kernels, replay);
    if (edit.is_tested) edit.basis = Basis::proof;
    return edit;
  };
  Strings all = obstacles.unprofilable;
  append(all, obstacles.unreplayable);
  Edits edits{leaving_out(all, std::nullopt)};
  if (!obstacles.unprofilable.empty() && !obstacles.unreplayable.empty())
    edits.insert(edits.begin(), leaving_out(obstacles.unprofilable, Replay::application));
  std::erase_if(edits, [&](const Edit& edit) { return launches_chosen(known, edit.recipe) == LaunchSet{}; });
  return edits;
}

Edits profile_fewer_launches(const Case& known, const Attempt& attempt) {
  const Obstacles obstacles = obstacles_of(known);
  const Abilities abilities = known.inquiry().profiler.abilities();
  const bool may_help = obstacles.has_deadline || (obstacles.program_breaks && obstacles.blames_no_kernel());
  if (attempt.worked() || !may_help || !abilities.has_windows ||
      known.baseline(attempt.recipe).launches <= kLaunchesOfEachKernel)
    return {};
  Attempt fewer = attempt;
  if (abilities.samples_kernels && !attempt.recipe.window) {
    fewer.recipe.per_kernel = kLaunchesOfEachKernel;
  } else {
    fewer.recipe.window = LaunchWindow{0, kLaunchesOfEachKernel};
  }
  Edit edit = edit_of(known, fewer, say("program, a few launches of each kernel"), obstacles.overlapping,
                      attempt.recipe.replay);
  edit.changes = {say("Profile fewer launches.")};
  return {edit};
}

// The settings that have worked for others, which a rule has. They last for one command, and change no
// installation.
Edits use_settings_of_rule(const Case& known, const Attempt& attempt) {
  const ExternalProfiler* program = failed_program(known, attempt);
  const Rule* rule = known.inquiry().rules.find(attempt.result().signature.rule);
  if (program == nullptr || rule == nullptr || !makes_timelines(backend_of(known.inquiry().target)) ||
      !obstacles_of(known).profiler_is_at_fault)
    return {};
  Environment users = environment_of(users_command(known.inquiry().target));
  Edits edits;
  for (const auto& text : rule->try_variables) {
    const bool needs_folder = contains(text, kOwnCuptiMark);
    if (!needs_folder && contains(text, "{")) continue;
    for (const auto& folder : needs_folder ? program->folders_of_own_cuptis() : Strings{""}) {
      std::string setting = replace_all(text, kOwnCuptiMark, folder);
      // The user's own directives stay.
      if (const std::string name = "NSYS_CONFIG_DIRECTIVES";
          setting.starts_with(name) && !users[name].empty())
        setting += ';' + users[name];
      Edit edit{.recipe = known.with_metrics_left(attempt.recipe),
                .name = say("with {}", text.substr(0, text.find('=')))};
      edit.recipe.environment.push_back(setting);
      edit.changes = {needs_folder
                          ? say("Use an older CUPTI of nsys's own, through a link in a new folder: {}.",
                                private_text(setting))
                          : say("Set {}.", private_text(setting))};
      edits.push_back(std::move(edit));
    }
  }
  return edits;
}

Edits use_other_versions(const Case& known, const Attempt& attempt) {
  const Obstacles obstacles = obstacles_of(known);
  const Target& own = known.inquiry().target;
  const bool may_help =
      obstacles.profiler_is_at_fault || (obstacles.program_breaks && obstacles.blames_no_kernel());
  if (failed_program(known, attempt) == nullptr || !may_help) return {};
  Strings paths = known.inquiry().job.other_versions;
  append(paths, installed_versions(std::string(backend_of(own).name)));
  // Where a part of the installation is missing, the same version may serve.
  std::set<std::string> versions;
  if (!attempt.failed_as(Category::setup)) versions.insert(own.profiler_version);
  Edits edits;
  for (const auto& path : paths) {
    if (edits.size() == kMostOtherVersions || same_file(path, own.profiler_path)) continue;
    try {
      Edit edit{.recipe = known.with_metrics_left(attempt.recipe), .name = say("another version")};
      edit.recipe.profiler = {own.profiler, path, own.selection};
      const auto [profiler, target] = known.profiler_for(edit.recipe);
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

}  // namespace

std::span<const Workaround> workarounds() {
  static constexpr std::array all{use_application_replay, collect_in_single_passes, let_kernels_overlap,
                                  use_own_collector,      relax_application_replay, profile_whole_graphs,
                                  leave_out_kernels,      profile_fewer_launches,   use_settings_of_rule,
                                  use_other_versions};
  return all;
}

}  // namespace metric_bisect
