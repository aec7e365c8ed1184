// Learns from the culprits found so far which of the untried metrics to probe next.
#pragma once

#include "search/ledger.h"
#include "search/strategies/hints.h"

namespace metric_bisect {

struct Suspects {
  MetricSet metrics;        // untried metrics that share a feature with two culprits or more
  double guilty_share = 0;  // of the tried metrics with that feature
  bool unanimous = false;   // many with the feature were tried, and all were guilty

  // How many to probe at once so that a success and a failure are about as likely. A run of succeeds shows
  // the share to be too high, and doubles it.
  std::size_t batch_size(int successes_in_a_row) const;
};

// No metrics if the culprits give no reason to split `untried`.
Suspects find_suspects(const Hints& hints, MetricSet culprits, const MetricFlags& innocent,
                       const MetricSet& untried);

}  // namespace metric_bisect
