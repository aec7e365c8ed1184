// A program that breaks when it is profiled: finds the kernels, and proposes the ways round them, the
// cheapest first.
#include <cstdint>
#include <memory>
#include <set>

#include "diagnose/breaking_kernels.h"
#include "diagnose/other_profilers.h"

namespace metric_bisect {
namespace {

constexpr std::int64_t kLaunchesOfEachKernel = 2;
constexpr std::size_t kMostOnePassGroups = 50;
// A longer list would take hundreds of runs under application replay. It is tried only where the user has
// typed it in a command, or has asked for the data.
constexpr std::size_t kMostMetricsToTry = 100;

class WaysRound {
 public:
  WaysRound(Case& state, const Attempt& attempt)
      : state_(state),
        abilities_(state.inquiry.profiler.abilities()),
        program_(state.inquiry.profiler.as_program()),
        recipe_(state.with_metrics_left(attempt.recipe)) {
    for (const Finding& finding : state.casebook.answer().findings) {
      const auto* breaks = finding.as<BreaksProgram>();
      if (breaks == nullptr) continue;
      append(culprits_, breaks->kernels);
      if (finding.breakage) kinds_.insert(*finding.breakage);
      if (finding.breakage != Breakage::not_replayable) append(beyond_replay_, breaks->kernels);
    }
  }

  Edits application_replay() const {
    return abilities_.replays_application || abilities_.runs_one_pass
               ? Edits{replaying(edit_named(say("program, application replay")))}
               : Edits{};
  }

  // The runs may differ too, and the profiler may be told to bear with that.
  Edits lenient_replay() const {
    const Attempt& last = state_.casebook.attempts().back();
    if (program_ == nullptr || last.recipe.replay != Replay::application || !last.failed()) return {};
    const Edit replay = replaying(edit_named(say("program, application replay")));
    const TypedCommand command = program_->command_of(replay.recipe);
    Edits edits;
    for (const TypedOption& option : command.options) {
      for (const Correction& correction : program_->hints(command, option, last.result(), {})) {
        if (!correction.losses.empty()) edits.push_back(corrected(replay, correction));
      }
    }
    return edits;
  }

  Edits in_one_pass() const {
    if (program_ == nullptr || !kinds_.contains(Breakage::not_replayable) || !beyond_replay_.empty())
      return {};
    Edit edit = edit_named(say("program, one pass in each run"));
    edit.recipe.stage = Stage::program;
    edit.recipe.groups = one_pass_groups(state_);
    const std::size_t runs = edit.recipe.groups.size();
    edit.changes = {
        say("Collect in {} of one pass each, so that no kernel is replayed.", count_of(runs, "run"))};
    return runs == 0 || runs > kMostOnePassGroups ? Edits{} : Edits{edit};
  }

  Edits whole_graphs() const {
    if (program_ == nullptr ||
        state_.survey().facts.launch_counts.value_or(LaunchCounts{}).graph_launches == 0)
      return {};
    Corrections corrections = program_->ways_to_more_kernels(command(), true);
    std::erase_if(corrections, [](const Correction& correction) { return correction.losses.empty(); });
    return edits_of(corrections);
  }

  Edits without_culprits() const {
    if (culprits_.empty()) return {};
    // Only the kernels that application replay cannot help need to go.
    if (!beyond_replay_.empty() && beyond_replay_.size() < culprits_.size())
      return {replaying(leaving_out(beyond_replay_))};
    return {leaving_out(culprits_)};
  }

  // The culprits may have been found with one pass, which hides a kernel that cannot be replayed.
  Edits without_culprits_otherwise() const {
    if (beyond_replay_.empty() || state_.casebook.attempts().back().worked()) return {};
    if (beyond_replay_.size() < culprits_.size()) return {leaving_out(culprits_)};
    return abilities_.replays_application ? Edits{replaying(leaving_out(culprits_))} : Edits{};
  }

  Edits fewer_launches() const {
    const bool may_help = kinds_.contains(Breakage::deadline) || culprits_.empty();
    if (!may_help || !abilities_.has_windows || state_.survey().launches <= kLaunchesOfEachKernel) return {};
    Edit edit = edit_named(say("program, a few launches of each kernel"));
    edit.changes = {say("Profile fewer launches.")};
    if (abilities_.samples_kernels && !edit.recipe.window) {
      edit.recipe.per_kernel = kLaunchesOfEachKernel;
    } else {
      edit.recipe.window = LaunchWindow{0, kLaunchesOfEachKernel};
    }
    return {edit};
  }

  Edits side_by_side() const {
    return program_ != nullptr && kinds_.contains(Breakage::must_overlap)
               ? edits_of(program_->ways_to_overlap(command(), state_.survey().facts))
               : Edits{};
  }

  // It too runs one kernel at a time.
  Edits own_collector() const {
    return kinds_.contains(Breakage::must_overlap) ? Edits{} : use_own_collector(state_, recipe_);
  }
  Edits other_versions() const { return culprits_.empty() ? use_other_versions(state_, recipe_) : Edits{}; }

 private:
  TypedCommand command() const { return recipe_.command.value_or(program_->typed()); }

  Edit edit_named(const Message& name) const {
    const bool is_too_long = state_.inquiry.metrics.size() > kMostMetricsToTry && state_.typed() == nullptr &&
                             !state_.inquiry.job.collects;
    return {.recipe = recipe_, .name = name, .is_tested = !is_too_long};
  }

  Edits edits_of(const Corrections& corrections) const {
    Edits edits;
    for (const Correction& correction : corrections)
      edits.push_back(corrected(edit_named(Edit{}.name), correction));
    return edits;
  }

  static Edit replaying(Edit edit) {
    edit.recipe.replay = Replay::application;
    edit.changes.insert(edit.changes.begin(),
                        say("Use application replay, which runs the whole program once for each pass."));
    return edit;
  }

  Edit leaving_out(const Strings& kernels) const {
    Edit edit = edit_named(say("program, all but {}", listed_names(kernels)));
    edit.recipe.skipped_kernels = kernels;
    edit.changes = {say("Leave out {}.", listed_names(kernels))};
    return edit;
  }

  Case& state_;
  Abilities abilities_;
  const ExternalProfiler* program_;
  Recipe recipe_;
  Strings culprits_;
  Strings beyond_replay_;
  std::set<Breakage> kinds_;
};

}  // namespace

Lead investigate_kernels(Case& state, const Attempt& attempt) {
  if (!state.broken || !state.is_first("kernels")) return {};
  find_breaking_kernels(state, attempt.recipe, *state.broken);
  // A bad metric shows only once the program gets to its end.
  Lead lead{.is_past_it = [](const Attempt& after) { return after.failed_as(Category::bad_metric); },
            .seeks_least_loss = true,
            .is_final = true};
  const auto ways = std::make_shared<WaysRound>(state, attempt);
  for (const auto way : {&WaysRound::application_replay, &WaysRound::lenient_replay, &WaysRound::in_one_pass,
                         &WaysRound::whole_graphs, &WaysRound::without_culprits,
                         &WaysRound::without_culprits_otherwise, &WaysRound::fewer_launches,
                         &WaysRound::side_by_side, &WaysRound::own_collector, &WaysRound::other_versions})
    lead.ways.emplace_back([ways, way] { return ((*ways).*way)(); });
  return lead;
}

}  // namespace metric_bisect
