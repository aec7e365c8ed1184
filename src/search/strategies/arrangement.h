// Which group each metric is in for now.
//
// The members of proved conflicts are anchors. They are spread over as few groups as the conflicts allow.
// Every other metric stays where it is until it fails beside that group's anchors.
#pragma once

#include <map>
#include <optional>

#include "search/faults.h"

namespace metric_bisect {

class Arrangement {
 public:
  explicit Arrangement(std::size_t metric_count) : group_of_(metric_count), anchors_(1) {}

  // False if the conflicts are too tangled to separate exactly.
  bool anchor(const std::vector<Fault>& conflicts);
  // Notes that the metric failed beside its group's anchors, and moves it on.
  void refuse(Metric metric);
  // Moves a metric, on a guess, to where `leader` is, unless it was refused there.
  void follow(Metric metric, Metric leader);

  const std::vector<MetricSet>& anchors() const { return anchors_; }
  std::vector<MetricSet> groups(const MetricSet& metrics) const;
  MetricSet refused_by(std::size_t group) const;
  bool was_refused(Metric metric) const { return refusals_.contains(metric); }
  std::size_t refusal_count() const { return refusal_count_; }
  // One of `metrics` that every group's anchors refused, if there is one.
  std::optional<Metric> refused_everywhere(const MetricSet& metrics) const;
  // The anchors, as they then were, that refused the metric.
  const std::vector<MetricSet>& refusals_of(Metric metric) const { return refusals_.at(metric); }

 private:
  bool refuses(std::size_t group, Metric metric) const;
  bool is_anchor(Metric metric) const;
  void move_on(Metric metric);

  std::vector<std::size_t> group_of_;
  std::size_t refusal_count_ = 0;
  std::vector<MetricSet> anchors_;
  std::map<Metric, std::vector<MetricSet>> refusals_;
};

}  // namespace metric_bisect
