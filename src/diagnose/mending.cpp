#include "diagnose/mending.h"

#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/missed_kernels.h"
#include "diagnose/named_metrics.h"
#include "diagnose/option_faults.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

// Each round mends one fault. Few commands have more than two.
constexpr int kMostRounds = 8;
constexpr std::int64_t kLaunchesOfEndlessProgram = 100;
// So that a trace which is cut short still shows the program's first kernels.
constexpr std::int64_t kFewestTracedLaunches = 2000;
// Running the command again is worth it only if it then gets much more time.
constexpr double kPatienceWorthARetry = 1.5;

class Mender {
 public:
  Mender(const Inquiry& inquiry, const ExternalProfiler& profiler, Workbench& bench, Mending& mending)
      : inquiry_(inquiry), profiler_(profiler), bench_(bench), mending_(mending) {}

  void run() {
    Recipe typed{.trial = {.stage = Stage::typed, .command = profiler_.typed()}};
    if (inquiry_.job.metrics.items.empty()) typed.trial.items = inquiry_.items_of(inquiry_.metrics);
    adopt(bench_.attempt(typed, say(Say::control_typed)));
    latest().recipe.trial.items.clear();
    if (has_hung() && ends_when_killed()) return;
    survey();
    if (!mending_.survey.alone.succeeded()) return;
    if (has_hung() || mending_.survey.no_end) allow_for_the_programs_time();

    for (int round = 0; round < kMostRounds && !latest().worked(); ++round) {
      if (!drop_metrics() && !correct() && !reach_any_kernel()) return;
    }
    if (!latest().worked()) return;
    if (may_have_freed_metrics_) restore_metrics();
    const auto missed =
        find_missed_kernels(inquiry_, profiler_, mending_.survey, latest(), bench_, mending_.notes);
    if (!missed) return;
    mending_.findings.push_back(*missed);
    latest().recipe.remedy.missing_kernels = std::get<MissedKernels>(missed->detail).kernels;
    latest().recipe.remedy.losses.push_back(say(Say::loses_missed_launches));
  }

 private:
  Attempt& latest() { return mending_.latest.value(); }
  const TypedCommand& command() { return latest().recipe.trial.command.value(); }
  bool has_hung() { return latest().outcome().shows({kTimedOut}); }
  void adopt(Attempt attempt) {
    mending_.latest = std::move(attempt);
    earlier_commands_.push_back(command().words());
  }
  void try_corrected(const Recipe& recipe) { adopt(bench_.attempt(recipe, say(Say::control_corrected))); }

  // ncu prints nothing until the program ends, so a long program looks like a hang once it has its launches.
  bool ends_when_killed() {
    const Selection counts = profiler_.counts_of(command());
    if (!counts.launch_count || counts.kill) return false;
    Recipe recipe = latest().recipe;
    recipe.trial.window = LaunchWindow{0, *counts.launch_count};
    recipe.trial.kill = true;
    recipe.remedy.changes.push_back(say(Say::end_the_program));
    Attempt attempt = bench_.attempt(recipe, say(Say::control_corrected));
    if (!attempt.worked()) return false;
    mending_.notes.push_back(say(Say::runs_on_after_its_launches, duration_of(latest().runs.back().seconds)));
    adopt(std::move(attempt));
    return true;
  }

  void survey() {
    const Selection counts = profiler_.counts_of(command());
    const bool is_killed = counts.kill || inquiry_.target.selection.kill;
    if (latest().worked() && is_killed) return;
    SurveyRequest request{.is_known_to_run = latest().worked()};
    const std::optional<Selection> selection = profiler_.selection_of(command());
    if (counts.kill && selection == counts) {
      request.enough_launches =
          std::max(kFewestTracedLaunches, 2 * (counts.launch_skip + counts.launch_count.value_or(0)));
    }
    mending_.survey = survey_program(inquiry_, request);
    if (counts.kill && !has_hung()) mending_.survey.no_end.reset();
    if (latest().worked()) mending_.survey.no_end.reset();
  }

  void allow_for_the_programs_time() {
    const Survey& survey = mending_.survey;
    if (!survey.no_end) {
      const double allowed = latest().runs.back().timeout;
      const double patience = inquiry_.executor.patience_for(latest().recipe.trial);
      const bool was_only_a_first_look = allowed < kUntimedSeconds && !inquiry_.job.timeout;
      if (was_only_a_first_look && (patience == 0 || patience > kPatienceWorthARetry * allowed))
        adopt(bench_.attempt(latest().recipe, say(Say::control_typed_again)));
      return;
    }
    if (profiler_.counts_of(command()).kill || !inquiry_.profiler.abilities().has_windows ||
        survey.launches == 0)
      return;
    Finding finding = finding_for(inquiry_, latest().outcome());
    const bool had_hung = has_hung();
    Recipe recipe = cut_short(latest().recipe, survey);
    if (const auto count = profiler_.counts_of(command()).launch_count) {
      recipe.trial.window = LaunchWindow{0, *count};
      recipe.remedy.losses.pop_back();
    }
    try_corrected(recipe);
    if (!had_hung || has_hung()) return;
    finding.cause = {*survey.no_end, say(Say::prints_only_at_the_end)};
    mending_.findings.push_back(finding);
  }

  bool drop_metrics() {
    if (!inquiry_.job.metrics.items.empty() || inquiry_.job.first_only) return false;
    Recipe recipe = latest().recipe;
    const std::optional<Finding> finding = take_out_named_metrics(inquiry_, latest().outcome(), recipe);
    if (!finding) return false;
    mending_.findings.push_back(*finding);
    try_corrected(recipe);
    return true;
  }

  // A metric may have failed only because of an option that has since been corrected.
  void restore_metrics() {
    Recipe recipe = latest().recipe;
    TypedCommand whole = command().without({"metrics"});
    for (const TypedOption& option : profiler_.typed().options) {
      if (option.name == "metrics") whole = whole.with_added(option);
    }
    recipe.trial.command = whole;
    recipe.remedy.missing_metrics.clear();
    std::erase(recipe.remedy.changes, say(Say::drop_metrics));
    Attempt attempt = bench_.attempt(recipe, say(Say::control_corrected));
    if (!attempt.worked()) return;
    std::erase_if(mending_.findings,
                  [](const Finding& finding) { return finding.as<FailsAlone>() != nullptr; });
    adopt(std::move(attempt));
  }

  bool correct() {
    if (concerns_metrics(latest().outcome().category) && !latest().outcome().suspects.empty()) return false;
    std::optional<CorrectedOptions> corrected =
        correct_options(inquiry_, mending_.survey, latest(), earlier_commands_, bench_);
    if (!corrected) return false;
    mending_.findings.push_back(std::move(corrected->finding));
    if (!corrected->attempt) return false;
    adopt(std::move(*corrected->attempt));
    may_have_freed_metrics_ = may_have_freed_metrics_ || !latest().recipe.remedy.missing_metrics.empty();
    return true;
  }

  // For kernels that the profiler passes over with no option asking it to.
  bool reach_any_kernel() {
    if (latest().outcome().category != Category::no_kernels || mending_.survey.launches == 0) return false;
    for (const Correction& correction : profiler_.ways_to_more_kernels(command())) {
      Attempt attempt = bench_.attempt(latest().recipe.with(correction), say(Say::control_corrected));
      if (shows_again(attempt.outcome(), latest().outcome()) || attempt.recipe.remedy.refused) {
        bench_.record(std::move(attempt));
        continue;
      }
      mending_.findings.push_back(finding_for(inquiry_, latest().outcome()));
      mending_.findings.back().cause = correction.cause;
      adopt(std::move(attempt));
      return true;
    }
    return false;
  }

  const Inquiry& inquiry_;
  const ExternalProfiler& profiler_;
  Workbench& bench_;
  Mending& mending_;
  std::vector<Strings> earlier_commands_;
  bool may_have_freed_metrics_ = false;
};

}  // namespace

void mend_command(const Inquiry& inquiry, const ExternalProfiler& profiler, Workbench& bench,
                  Mending& mending) {
  Mender(inquiry, profiler, bench, mending).run();
}

Recipe cut_short(Recipe recipe, const Survey& survey) {
  const std::int64_t count = std::min(static_cast<std::int64_t>(survey.launches), kLaunchesOfEndlessProgram);
  recipe.trial.window = LaunchWindow{0, count};
  recipe.trial.kill = true;
  recipe.remedy.changes.push_back(say(Say::end_the_program));
  recipe.remedy.losses.push_back(
      say(Say::loses_later_launches, count_of(static_cast<std::size_t>(count), "launch")));
  return recipe;
}

}  // namespace metric_bisect
