#include "search/strategies/arrangement.h"

#include <algorithm>

#include "search/colouring.h"

namespace metric_bisect {

bool Arrangement::anchor(const std::vector<Fault>& conflicts) {
  auto anchors = separate(conflicts, group_of_);
  if (!anchors) return false;
  anchors_ = std::move(*anchors);
  for (auto& group : group_of_) group %= anchors_.size();
  for (std::size_t group = 0; group < anchors_.size(); ++group) {
    for (const Metric anchor : anchors_[group]) {
      group_of_[anchor] = group;
      refusals_.erase(anchor);
    }
  }
  for (const auto& entry : refusals_) move_on(entry.first);
  return true;
}

bool Arrangement::is_anchor(Metric metric) const { return anchors_[group_of_[metric]].contains(metric); }

bool Arrangement::refuses(std::size_t group, Metric metric) const {
  const auto found = refusals_.find(metric);
  const auto is_here = [&](const MetricSet& anchors) { return is_subset(anchors, anchors_[group]); };
  return found != refusals_.end() && std::any_of(found->second.begin(), found->second.end(), is_here);
}

void Arrangement::move_on(Metric metric) {
  std::size_t& group = group_of_[metric];
  for (std::size_t tried = 0; tried < anchors_.size() && refuses(group, metric); ++tried) {
    group = (group + 1) % anchors_.size();
  }
}

void Arrangement::refuse(Metric metric) {
  if (refuses(group_of_[metric], metric)) return;
  ++refusal_count_;
  refusals_[metric].push_back(anchors_[group_of_[metric]]);
  move_on(metric);
}

void Arrangement::follow(Metric metric, Metric leader) {
  if (!is_anchor(metric) && !refuses(group_of_[leader], metric)) group_of_[metric] = group_of_[leader];
}

std::vector<MetricSet> Arrangement::groups(const MetricSet& metrics) const {
  std::vector<MetricSet> result(anchors_.size());
  for (const Metric metric : metrics) result[group_of_[metric]].push_back(metric);
  for (std::size_t group = 0; group < result.size(); ++group)
    result[group] = unite(result[group], anchors_[group]);
  return result;
}

MetricSet Arrangement::refused_by(std::size_t group) const {
  MetricSet refused;
  for (const auto& entry : refusals_) {
    if (refuses(group, entry.first)) refused.push_back(entry.first);
  }
  return refused;
}

std::optional<Metric> Arrangement::refused_everywhere(const MetricSet& metrics) const {
  for (const auto& entry : refusals_) {
    if (metrics.contains(entry.first) && refuses(group_of_[entry.first], entry.first)) return entry.first;
  }
  return std::nullopt;
}

}  // namespace metric_bisect
