#include "collect/replay_choice.h"

#include <algorithm>

namespace metric_bisect {
namespace {

// Measured on Hopper: see docs/benchmarks.md.
constexpr double kSecondsPerRecordedLaunch = 0.001;
constexpr double kSecondsPerReplayedPass = 0.03;

}  // namespace

ReplayChoice choose_replay(const Workload& workload) {
  const LaunchCounts& launch_counts = workload.first_run;
  const auto launches = static_cast<double>(launch_counts.chosen);
  const auto passes = static_cast<double>(workload.passes);
  const double start_up = std::max(workload.first_run_seconds - launches * kSecondsPerRecordedLaunch, 0.0);
  ReplayChoice choice{
      .kernel_seconds =
          static_cast<double>(workload.groups) * start_up + launches * passes * kSecondsPerReplayedPass,
      .application_seconds = static_cast<double>(workload.runs - 1) * workload.first_run_seconds};

  const auto compare = [&](const char* chosen, double seconds, const char* other, double other_seconds) {
    return say("Replay: picked {} replay, at about {} against {} for {} replay ({}, {}, {} to start).",
               chosen, duration_of(seconds), duration_of(other_seconds), other,
               count_of(launch_counts.chosen, "launch"), count_of(workload.passes, "pass"),
               duration_of(start_up));
  };
  if (launch_counts.whole_graphs > 0) {
    choice.reasons = {
        say("Replay: picked application replay, because kernel replay cannot repeat this program's graphs.")};
  } else if (choice.kernel_seconds < choice.application_seconds) {
    choice.replay = Replay::kernel;
    choice.reasons = {compare("kernel", choice.kernel_seconds, "application", choice.application_seconds)};
  } else {
    choice.reasons = {compare("application", choice.application_seconds, "kernel", choice.kernel_seconds)};
  }
  const bool kernels_repeat = launch_counts.chosen >= launch_counts.shapes * workload.passes;
  if (kernels_repeat)
    choice.reasons.push_back(
        say("--replay rotate would get every pass from one run, as a row for each kernel and shape."));
  return choice;
}

}  // namespace metric_bisect
