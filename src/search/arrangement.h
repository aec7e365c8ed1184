// Which group each metric is in for now.
//
// The members of proved conflicts are anchors, and the anchors of a group are its guard. Guards are as few as
// the conflicts allow. Every other metric stays where it is until it fails beside that group's guard.
#pragma once

#include <map>
#include <optional>

#include "search/faults.h"

namespace metric_bisect {

class Arrangement {
 public:
  explicit Arrangement(std::size_t metric_count) : group_of_(metric_count), guards_(1) {}

  // False if the conflicts are too tangled to separate exactly.
  bool anchor(const std::vector<Fault>& conflicts);
  // Notes that the metric failed beside its group's guard, and moves it on.
  void refuse(Metric metric);
  // Moves a metric, on a guess, to where `leader` is, unless it was refused there.
  void follow(Metric metric, Metric leader);

  const std::vector<MetricSet>& guards() const { return guards_; }
  std::vector<MetricSet> groups(const MetricSet& metrics) const;
  MetricSet refused_by(std::size_t group) const;
  bool was_refused(Metric metric) const { return refusals_.contains(metric); }
  // One of `metrics` that every guard refused, if there is one.
  std::optional<Metric> homeless(const MetricSet& metrics) const;
  // The guards, as they then were, that refused the metric.
  const std::vector<MetricSet>& refusals_of(Metric metric) const { return refusals_.at(metric); }

 private:
  bool refuses(std::size_t group, Metric metric) const;
  bool is_anchor(Metric metric) const;
  void move_on(Metric metric);

  std::vector<std::size_t> group_of_;
  std::vector<MetricSet> guards_;
  std::map<Metric, std::vector<MetricSet>> refusals_;
};

}  // namespace metric_bisect
