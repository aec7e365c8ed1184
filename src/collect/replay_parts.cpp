#include "collect/replay_parts.h"

#include <algorithm>

#include "tables/launch_matching.h"

namespace metric_bisect {
namespace {

// Each batch of a run has to step through all the other passes, at 20 ms each, and its counter data has room
// for them all. So a larger group is replayed in parts.
constexpr int kMostPassesInAPart = 8;
// Packing asks CUPTI about each metric and part, which takes 4 s for this many.
constexpr std::size_t kMostMetricsToPack = 200;

// Dealt out like cards, so that each part has metrics of every unit, which can share passes.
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

}  // namespace metric_bisect
