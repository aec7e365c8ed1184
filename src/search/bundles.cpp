#include "search/bundles.h"

#include <algorithm>
#include <map>

namespace metric_bisect {

Bundles::Bundles(Ledger& ledger, const Items& items, const MetricList& order,
                 const std::vector<MetricSet>& keep_together)
    : ledger_(ledger) {
  const MetricSet listed = MetricSet(order);
  MetricSet loose = listed;
  for (const auto& wanted : keep_together) {
    MetricSet bundle = intersect(wanted, listed);
    if (bundle.empty()) continue;
    loose = subtract(loose, bundle);
    for (auto other = bundles_.begin(); other != bundles_.end();) {
      const bool overlaps = !intersect(*other, bundle).empty();
      if (overlaps) bundle = unite(bundle, *other);
      other = overlaps ? bundles_.erase(other) : other + 1;
    }
    bundles_.push_back(std::move(bundle));
  }
  for (const Metric metric : loose) bundles_.push_back({metric});
  std::sort(bundles_.begin(), bundles_.end());

  std::map<Metric, Metric> bundle_of;
  for (Metric bundle = 0; bundle < bundles_.size(); ++bundle) {
    items_.push_back(items[bundles_[bundle].front()]);
    for (const Metric metric : bundles_[bundle]) bundle_of[metric] = bundle;
  }
  MetricFlags placed(bundles_.size());
  for (const Metric metric : order) {
    if (!placed.test_set(bundle_of[metric])) order_.push_back(bundle_of[metric]);
  }
}

MetricSet Bundles::metrics_in(const MetricSet& bundles) const {
  MetricList metrics;
  for (const Metric bundle : bundles)
    metrics.insert(metrics.end(), bundles_[bundle].begin(), bundles_[bundle].end());
  return MetricSet(std::move(metrics));
}

std::vector<Outcome> Bundles::run(const std::vector<MetricSet>& sets, Step step) {
  const Ledger::InStep in_step(ledger_, step);
  std::vector<MetricSet> opened;
  opened.reserve(sets.size());
  for (const auto& set : sets) opened.push_back(metrics_in(set));
  ledger_.prefetch(opened);
  std::vector<Outcome> outcomes;
  outcomes.reserve(sets.size());
  for (const auto& set : opened) outcomes.push_back(ledger_.run(set));
  return outcomes;
}

}  // namespace metric_bisect
