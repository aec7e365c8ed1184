#include "probing/timeouts.h"

#include <algorithm>

#include "model/kernel_name.h"

namespace metric_bisect {
namespace {

constexpr double kSlackSeconds = 30;
constexpr double kFirstBuiltinSeconds = 300;
constexpr double kLongestRunSeconds = 24 * 3600;
constexpr double kMargin = 3;
// Running one kernel at a time, and the 20 to 35 ms that ncu takes for a launch, each with a margin.
constexpr double kSlowdownOfOnePass = 10;
constexpr double kSecondsPerLaunch = 0.1;
constexpr double kSecondsPerConfiguredName = 0.02;
// For a set whose replay passes are not known. A whole chip needs 200 to 650, and the margin covers the rest.
constexpr std::size_t kPassesPerMetric = 2;
constexpr std::size_t kPassesPerOtherItem = 50;
constexpr std::size_t kMostPasses = 500;

// Before the program has been timed. A probe that stalls then is run again if the program proves slow.
constexpr double kFirstPatienceSeconds = 15;
constexpr double kLeastPatienceSeconds = 8;
// ncu takes 10 to 20 ms for each pass of a launch.
constexpr double kSecondsPerReplayedLaunch = 0.05;

}  // namespace

void Timeouts::learn_from_success(const Probe& probe, double seconds, std::optional<int> replay_passes) {
  slowest_success_[probe.recipe.stage] = std::max(slowest_success_[probe.recipe.stage], seconds);
  if (replay_passes) known_replay_passes_[fingerprint_of(spellings_of(probe.recipe.items))] = *replay_passes;
}

std::size_t Timeouts::replay_passes_of(const Items& items) const {
  const auto known = known_replay_passes_.find(fingerprint_of(spellings_of(items)));
  if (known != known_replay_passes_.end()) return static_cast<std::size_t>(known->second);
  std::size_t passes = 0;
  for (const Item& item : items)
    passes += item.kind == ItemKind::metric ? kPassesPerMetric : kPassesPerOtherItem;
  return std::min(passes, kMostPasses);
}

void Timeouts::learn_from_trace(const ProbeResult& trace) {
  Pace pace{.seconds = trace.seconds, .launches = static_cast<double>(launches_of(trace.kernels))};
  for (const KernelSummary& kernel : trace.kernels) pace.kernel_seconds += kernel.seconds;
  if (trace.outcome.succeeded() || pace.launches > 0) pace_ = pace;
}

// ncu may print nothing from its start to its end, so the whole of a healthy run has to fit.
double Timeouts::patience_for(const Probe& probe, const Items& items) const {
  if (chosen_ || may_queue_) return 0;
  if (probe.recipe.stage == Stage::alone || probe.recipe.stage == Stage::trace) return kQuietSeconds;
  if (probe.recipe.stage != Stage::typed && probe.recipe.stage != Stage::program) return 0;
  const auto alone = control_seconds_.find(Stage::alone);
  if (!pace_ && alone == control_seconds_.end())
    return probe.recipe.stage == Stage::typed ? kFirstPatienceSeconds : 0;
  if (!pace_) return 0;
  const double launches = probe.recipe.window
                              ? std::min(pace_->launches, static_cast<double>(probe.recipe.window->count))
                              : pace_->launches;
  const double each_pass = kMargin * pace_->kernel_seconds + kSecondsPerReplayedLaunch * launches;
  const auto slowest = slowest_success_.find(probe.recipe.stage);
  // A trace that saw no launch may have missed them.
  return (pace_->launches > 0 ? kLeastPatienceSeconds : kSlackSeconds) +
         kSecondsPerConfiguredName * static_cast<double>(items.size()) +
         kMargin * std::max(pace_->seconds, slowest == slowest_success_.end() ? 0 : slowest->second) +
         each_pass * static_cast<double>(replay_passes_of(items));
}

// A control is one replay pass, and a probe takes at most that for each of its own.
double Timeouts::limit_for(const Probe& probe, std::optional<std::uint64_t> traced_launches) const {
  if (chosen_) return *chosen_;
  const double configuring =
      kSlackSeconds + kSecondsPerConfiguredName * static_cast<double>(probe.recipe.items.size());
  if (probe.recipe.stage == Stage::configuration) return kSlackSeconds + configuring;
  // The controls do not say how long these take, so only their patience tells a hang.
  if ((probe.recipe.stage == Stage::typed || probe.settings.is_whole) && probe.settings.patience > 0)
    return kLongestRunSeconds;
  if (const auto control = control_seconds_.find(probe.recipe.stage);
      control != control_seconds_.end() && probe.recipe.stage != Stage::alone) {
    const double all_passes = control->second * static_cast<double>(replay_passes_of(probe.recipe.items));
    return configuring + kMargin * std::max(all_passes, slowest_success_.at(probe.recipe.stage));
  }
  if (probe.recipe.stage == Stage::alone || probe.recipe.stage == Stage::trace) return kUntimedSeconds;
  if (probe.recipe.stage == Stage::builtin) return kFirstBuiltinSeconds;
  if (probe.recipe.stage == Stage::command_line) return kSlackSeconds + configuring;
  if (!pace_ || !traced_launches) return kUntimedSeconds;
  return 2 * kSlackSeconds + kSlowdownOfOnePass * pace_->seconds +
         kSecondsPerLaunch * static_cast<double>(*traced_launches);
}

}  // namespace metric_bisect
