// What the names suggest. Hints order probes and place metrics for a probe to check; they prove nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/strings.h"
#include "model/item.h"
#include "model/metric_set.h"
#include "model/outcome.h"
#include "search/heuristics.h"

namespace metric_bisect {

class Hints {
 public:
  using Feature = std::uint32_t;

  // `items` outlives this. The `device_level` metrics are taken as one cluster.
  Hints(const Items& items, const MetricSet& device_level, Heuristics heuristics);

  bool uses(Heuristic heuristic) const { return heuristics_.uses(heuristic); }

  // Metrics that are likely to behave alike: those of one unit, or with the same first word.
  std::uint32_t cluster_of(Metric metric) const { return cluster_[metric]; }
  const std::vector<std::uint32_t>& cluster_numbers() const { return cluster_; }
  // The largest cluster first, and in each the plainest name first. Empty if the names fall into one
  // cluster, or into so many that standing one for each saves little.
  std::vector<MetricList> clusters(const MetricSet& metrics) const;
  bool has_units() const { return has_units_; }

  // A name's unit, family and words, and each word within its unit.
  const std::vector<Feature>& features_of(Metric metric) const;
  const MetricSet& metrics_with(Feature feature) const { return feature_members_[feature]; }

 private:
  void index_features() const;

  const Items& items_;
  Heuristics heuristics_;
  std::vector<std::uint32_t> cluster_;
  bool has_units_ = false;
  // Built on first use: most searches never meet two culprits.
  mutable std::unordered_map<std::string, Feature> feature_numbers_;
  mutable std::unordered_map<Metric, std::vector<Feature>> features_;
  mutable std::vector<MetricSet> feature_members_;
};

}  // namespace metric_bisect
