#include "diagnose/ways_round.h"

#include <algorithm>

#include "diagnose/named_metrics.h"
#include "diagnose/other_profilers.h"
#include "model/kernel_name.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

constexpr std::int64_t kLaunchesOfEachKernel = 2;
constexpr std::size_t kMostOnePassGroups = 50;
// A longer list would take hundreds of runs under application replay. It is tried whole only where the user
// has typed it in a command, or has asked for the data.
constexpr std::size_t kMostMetricsToTry = 100;

class WaysRound {
 public:
  WaysRound(const Inquiry& inquiry, const Survey& survey, Recipe recipe, const BrokenRun& broken,
            std::vector<Finding>& findings, Workbench& bench)
      : inquiry_(inquiry),
        survey_(survey),
        recipe_(std::move(recipe)),
        broken_(broken),
        findings_(findings),
        bench_(bench),
        program_(inquiry.profiler.as_program()) {
    for (const Finding& finding : findings) {
      const auto* breaks = finding.as<BreaksProgram>();
      if (breaks == nullptr) continue;
      append(culprits_, breaks->kernels);
      if (finding.breakage) kinds_.push_back(*finding.breakage);
      if (finding.breakage != Breakage::not_replayable) append(beyond_replay_, breaks->kernels);
    }
  }

  void run() {
    for (const auto way :
         {&WaysRound::application_replay, &WaysRound::one_pass_groups, &WaysRound::whole_graphs,
          &WaysRound::leave_kernels_out, &WaysRound::fewer_launches, &WaysRound::let_kernels_overlap,
          &WaysRound::own_collector, &WaysRound::other_versions}) {
      if (!bench_.has_remedy_without_loss(recipe_.remedy)) (this->*way)();
    }
    word_fixes();
  }

 private:
  bool is_of_kind(Breakage kind) const {
    return std::find(kinds_.begin(), kinds_.end(), kind) != kinds_.end();
  }
  TypedCommand command() const { return program_->recipe_for(recipe_.trial); }

  // `change` is applied again if a bad metric has to be taken out first.
  Outcome attempt(const Message& name, const std::function<void(Recipe&)>& change) {
    Recipe recipe = recipe_;
    change(recipe);
    const bool is_too_long = !recipe.groups.empty() && inquiry_.metrics.size() > kMostMetricsToTry &&
                             inquiry_.target.typed_command.empty() && !inquiry_.job.collects;
    if (is_too_long) return attempt_with_few_metrics(name, recipe);
    Attempt attempt = bench_.attempt(recipe, name);
    if (const auto finding = take_out_named_metrics(inquiry_, attempt.outcome(), recipe_)) {
      findings_.push_back(*finding);
      return this->attempt(name, change);
    }
    Outcome outcome = attempt.outcome();
    bench_.record(std::move(attempt));
    return outcome;
  }

  Outcome attempt_with_few_metrics(const Message& name, Recipe recipe) {
    Recipe shorter = recipe;
    shorter.groups = {broken_.metrics};
    Attempt attempt = bench_.attempt(shorter, name);
    Outcome outcome = attempt.outcome();
    recipe.remedy.evidence = attempt.recipe.remedy.evidence;
    recipe.remedy.verified = false;
    if (outcome.succeeded()) {
      bench_.offer(std::move(recipe));
    } else {
      bench_.record(std::move(attempt));
    }
    return outcome;
  }

  static void replay_application(Recipe& recipe) {
    recipe.trial.replay = Replay::application;
    recipe.remedy.changes.push_back(say(Say::use_application_replay));
  }

  static void leave_out(const Strings& kernels, Recipe& recipe) {
    recipe.trial.skipped_kernels = kernels;
    append(recipe.remedy.missing_kernels, kernels);
    recipe.remedy.changes.push_back(say(Say::leave_kernels_out, listed_names(kernels)));
  }

  void application_replay() {
    const Abilities abilities = inquiry_.profiler.abilities();
    if (!abilities.replays_application && !abilities.runs_one_pass) return;
    replayed_ = attempt(say(Say::control_application_replay), replay_application);
    if (program_ == nullptr || replayed_->category != Category::replay ||
        replayed_->shows(broken_.outcome.signature))
      return;
    // The runs differ too, and the profiler may be told to bear with that.
    Recipe replaying = recipe_;
    replay_application(replaying);
    const TypedCommand replay = program_->recipe_for(replaying.trial);
    for (const TypedOption& option : replay.without(program_->grammar().filters).options) {
      for (const Correction& correction : program_->corrections(replay, option, survey_.facts)) {
        if (!correction.losses.empty())
          bench_.record(bench_.attempt(replaying.with(correction), say(Say::control_application_replay)));
      }
    }
  }

  void one_pass_groups() {
    if (program_ == nullptr || !is_of_kind(Breakage::not_replayable) || !beyond_replay_.empty()) return;
    const OnePassGroups plan = propose_one_pass_groups(inquiry_, recipe_);
    if (plan.groups.empty() || plan.groups.size() > kMostOnePassGroups) return;
    Recipe recipe = recipe_;
    recipe.groups = plan.groups;
    append(recipe.remedy.missing_metrics, plan.left_over);
    recipe.remedy.changes.push_back(say(Say::use_one_pass_groups, count_of(plan.groups.size(), "run")));
    bench_.record(bench_.attempt(recipe, say(Say::control_one_pass)));
  }

  void whole_graphs() {
    const std::optional<Census>& census = survey_.facts.census;
    if (program_ == nullptr || !census || census->graph_launches == 0) return;
    for (const Correction& correction : program_->ways_to_more_kernels(command())) {
      if (!correction.losses.empty()) try_correction(correction);
    }
  }

  void try_correction(const Correction& correction) {
    bench_.record(bench_.attempt(recipe_.with(correction), say(Say::control_corrected)));
  }

  void leave_kernels_out() {
    if (culprits_.empty()) return;
    // Only the kernels that application replay cannot help need to go.
    if (!beyond_replay_.empty() && beyond_replay_.size() < culprits_.size()) {
      const auto both = [&](Recipe& recipe) {
        replay_application(recipe);
        leave_out(beyond_replay_, recipe);
      };
      if (attempt(say(Say::control_other_kernels, listed_names(beyond_replay_)), both).succeeded()) return;
    }
    const Message name = say(Say::control_other_kernels, listed_names(culprits_));
    if (!attempt(name, [&](Recipe& recipe) { leave_out(culprits_, recipe); }).failed()) return;
    // The culprits may have been found with one pass, which hides a kernel that cannot be replayed.
    if (beyond_replay_.size() != culprits_.size() || !inquiry_.profiler.abilities().replays_application)
      return;
    attempt(name, [&](Recipe& recipe) {
      replay_application(recipe);
      leave_out(culprits_, recipe);
    });
  }

  void fewer_launches() {
    const Abilities abilities = inquiry_.profiler.abilities();
    const bool may_help = is_of_kind(Breakage::deadline) || is_of_kind(Breakage::other) || culprits_.empty();
    if (!may_help || !abilities.has_windows || survey_.launches <= kLaunchesOfEachKernel) return;
    attempt(say(Say::control_sample), [&](Recipe& recipe) {
      const std::string count = count_of(kLaunchesOfEachKernel, "launch");
      recipe.remedy.changes.push_back(say(Say::use_fewer_launches));
      if (abilities.samples_kernels && !recipe.trial.window) {
        recipe.trial.per_kernel = kLaunchesOfEachKernel;
        recipe.remedy.losses.push_back(say(Say::loses_repeated_launches, count));
      } else {
        recipe.trial.window = LaunchWindow{0, kLaunchesOfEachKernel};
        recipe.remedy.losses.push_back(say(Say::loses_later_launches, count));
      }
    });
  }

  void let_kernels_overlap() {
    if (program_ == nullptr || !is_of_kind(Breakage::must_overlap)) return;
    for (const Correction& correction : program_->ways_to_overlap(command())) try_correction(correction);
  }

  // It too runs one kernel at a time.
  void own_collector() {
    if (!is_of_kind(Breakage::must_overlap)) try_own_collector(inquiry_, recipe_, bench_);
  }

  void other_versions() {
    if (culprits_.empty()) try_other_versions(inquiry_, recipe_, bench_);
  }

  void word_fixes() {
    Messages fixes{say(broken_.one_pass_metric.empty() ? Say::fewer_metrics_fail : Say::one_pass_works)};
    if (broken_.one_pass_was_sampled || is_of_kind(Breakage::out_of_memory)) fixes.clear();
    if (replayed_ && replayed_->succeeded()) {
      fixes.insert(fixes.begin(), say(Say::application_replay_works));
    } else if (replayed_ && !is_refusal(inquiry_.target, *replayed_)) {
      fixes.push_back(say(Say::application_replay_fails));
    }
    if (!culprits_.empty()) fixes.push_back(say(Say::profile_other_kernels));
    for (Finding& finding : findings_) {
      if (finding.as<BreaksProgram>() != nullptr && !fixes.empty()) finding.fixes = fixes;
    }
  }

  const Inquiry& inquiry_;
  const Survey& survey_;
  Recipe recipe_;
  const BrokenRun& broken_;
  std::vector<Finding>& findings_;
  Workbench& bench_;
  const ExternalProfiler* program_;
  Strings culprits_;
  Strings beyond_replay_;
  std::vector<Breakage> kinds_;
  std::optional<Outcome> replayed_;
};

}  // namespace

void try_ways_round(const Inquiry& inquiry, const Survey& survey, Recipe recipe, const BrokenRun& broken,
                    std::vector<Finding>& findings, Workbench& bench) {
  WaysRound(inquiry, survey, std::move(recipe), broken, findings, bench).run();
}

}  // namespace metric_bisect
