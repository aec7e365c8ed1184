// Presents metrics that must stay together as one metric, so that the search need not know of them.
#pragma once

#include "base/strings.h"
#include "model/item.h"
#include "search/ledger.h"

namespace metric_bisect {

class Bundles final : public Oracle {
 public:
  // Sets in `keep_together` that share a metric become one bundle. Every other metric is a bundle of its own.
  Bundles(Ledger& ledger, const Items& items, const MetricList& order,
          const std::vector<MetricSet>& keep_together);

  std::vector<Outcome> run(const std::vector<MetricSet>& sets, Step step) override;
  std::size_t width() const override { return ledger_.width(); }

  // Each bundle has the name of its first metric, and stands where the list first names one of them.
  const Items& items() const { return items_; }
  const MetricList& order() const { return order_; }
  MetricSet metrics_in(const MetricSet& bundles) const;

 private:
  Ledger& ledger_;
  std::vector<MetricSet> bundles_;
  Items items_;
  MetricList order_;
};

}  // namespace metric_bisect
