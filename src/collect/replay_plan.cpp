#include "collect/replay_plan.h"

#include <algorithm>

#include "tables/launch_matching.h"

namespace metric_bisect {
namespace {

// Each batch of a run has to step through all the other passes, at 20 ms each, and its counter data has room
// for them all. So a larger group is replayed in parts.
constexpr int kMostPassesInAPart = 8;
// Packing asks CUPTI about each metric and part, which takes 4 s for this many.
constexpr std::size_t kMostMetricsToPack = 200;

// Measured on Hopper: see docs/benchmarks.md.
constexpr double kSecondsPerRecordedLaunch = 0.001;
constexpr double kSecondsPerReplayedPass = 0.03;

// The metrics are dealt out like cards, so that each part has metrics of every unit, which can share passes.
std::vector<Strings> dealt_out(const Strings& metrics, int passes) {
  const auto wanted = static_cast<std::size_t>((passes + kMostPassesInAPart - 1) / kMostPassesInAPart);
  std::vector<Strings> parts(std::clamp<std::size_t>(wanted, 1, metrics.size()));
  for (std::size_t i = 0; i < metrics.size(); ++i) parts[i % parts.size()].push_back(metrics[i]);
  return parts;
}

Strings with_metric(Strings metrics, const std::string& metric) {
  if (!contains(metrics, metric))
    metrics.insert(std::upper_bound(metrics.begin(), metrics.end(), metric), metric);
  return metrics;
}

std::vector<Strings> packed(const Strings& metrics, const std::string& work, const PassCounter& passes_of) {
  std::vector<Strings> parts{{work}};
  Strings rest;
  for (const auto& metric : metrics) {
    if (metric == work) continue;
    if (metrics.size() > kMostMetricsToPack || passes_of(with_metric({work}, metric)) > 1) {
      rest.push_back(metric);
      continue;
    }
    const auto has_room = [&](const Strings& part) { return passes_of(with_metric(part, metric)) == 1; };
    const auto found = std::find_if(parts.begin(), parts.end(), has_room);
    Strings& part = found == parts.end() ? parts.emplace_back(Strings{work}) : *found;
    part = with_metric(part, metric);
  }
  if (rest.empty()) return parts;
  for (const Strings& part : dealt_out(rest, passes_of(rest))) parts.push_back(with_metric(part, work));
  return parts;
}

}  // namespace

std::vector<Strings> replay_parts(const Strings& metrics, const Strings& counts,
                                  const PassCounter& passes_of) {
  if (counts.empty()) return dealt_out(metrics, passes_of(metrics));
  const Strings all = with_metric(metrics, kWorkMetric);
  if (passes_of(all) == 1) return {all};
  std::vector<Strings> parts = packed(metrics, kWorkMetric, passes_of);

  // The SASS metrics have a count of their own, which can stand in for a run that is made only to count.
  Strings sass;
  Strings others;
  for (const auto& metric : all) (contains(metric, "_sass_") ? sass : others).push_back(metric);
  if (sass.empty() || !contains(counts, kSassWorkMetric) || passes_of(others) > kMostPassesInAPart)
    return parts;
  sass = with_metric(sass, kSassWorkMetric);
  int runs = 0;
  for (const Strings& part : parts) runs += passes_of(part);
  return passes_of(others) + passes_of(sass) < runs ? std::vector{others, sass} : parts;
}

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
