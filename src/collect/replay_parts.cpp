#include "collect/replay_parts.h"

#include <algorithm>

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
  metrics.insert(std::upper_bound(metrics.begin(), metrics.end(), metric), metric);
  return metrics;
}

}  // namespace

std::vector<Strings> replay_parts(const Strings& metrics, const std::string& work,
                                  const std::function<int(const Strings&)>& passes_of) {
  if (work.empty()) return dealt_out(metrics, passes_of(metrics));
  if (Strings all = contains(metrics, work) ? metrics : with_metric(metrics, work); passes_of(all) == 1)
    return {all};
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

}  // namespace metric_bisect
