#include "diagnosis/timeouts.h"

#include <algorithm>

namespace metric_bisect {
namespace {

constexpr double kSlackSeconds = 30;
constexpr double kFirstBuiltinSeconds = 300;
constexpr double kMargin = 3;
// Running one kernel at a time, and the 20 to 35 ms that ncu takes for a launch, each with a margin.
constexpr double kSlowdownOfOnePass = 10;
constexpr double kSecondsPerLaunch = 0.1;
constexpr double kSecondsPerConfiguredName = 0.02;
// For a set whose replay passes are not known. A whole chip needs 200 to 650, and the margin covers the rest.
constexpr std::size_t kPassesPerMetric = 2;
constexpr std::size_t kPassesPerOtherItem = 50;
constexpr std::size_t kMostPasses = 500;

std::string fingerprint_of(const Items& items) { return fingerprint(join(spellings_of(items), "\n")); }

}  // namespace

void Timeouts::learn_from_success(const Trial& trial, double seconds, std::optional<int> replay_passes) {
  slowest_success_[trial.stage] = std::max(slowest_success_[trial.stage], seconds);
  if (replay_passes) known_replay_passes_[fingerprint_of(trial.items)] = *replay_passes;
}

std::size_t Timeouts::replay_passes_of(const Items& items) const {
  const auto known = known_replay_passes_.find(fingerprint_of(items));
  if (known != known_replay_passes_.end()) return static_cast<std::size_t>(known->second);
  std::size_t passes = 0;
  for (const Item& item : items)
    passes += item.kind == ItemKind::metric ? kPassesPerMetric : kPassesPerOtherItem;
  return std::min(passes, kMostPasses);
}

// A control is one replay pass, and a probe takes at most that for each of its own.
double Timeouts::limit_for(const Trial& trial, std::optional<std::uint64_t> traced_launches) const {
  if (chosen_) return *chosen_;
  const double configuring =
      kSlackSeconds + kSecondsPerConfiguredName * static_cast<double>(trial.items.size());
  if (trial.stage == Stage::configuration) return kSlackSeconds + configuring;
  if (const auto control = control_seconds_.find(trial.stage); control != control_seconds_.end()) {
    const double all_passes = control->second * static_cast<double>(replay_passes_of(trial.items));
    return configuring + kMargin * std::max(all_passes, slowest_success_.at(trial.stage));
  }
  if (trial.stage == Stage::builtin) return kFirstBuiltinSeconds;
  const auto alone = control_seconds_.find(Stage::alone);
  if (alone == control_seconds_.end() || !traced_launches) return kUntimedSeconds;
  return 2 * kSlackSeconds + kSlowdownOfOnePass * alone->second +
         kSecondsPerLaunch * static_cast<double>(*traced_launches);
}

}  // namespace metric_bisect
