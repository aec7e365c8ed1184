#include "search/isolation.h"

namespace metric_bisect {
namespace {

// Where sets cannot tell for another reason, such as their size, each try is wasted.
constexpr int kMostTries = 3;

// It ends because each turn halves the suspects.
std::optional<Metric> halve(Ledger& ledger, MetricSet suspects) {
  while (suspects.size() > 1) {
    const MetricSet first = slice(suspects, 0, suspects.size() / 2);
    const bool is_in_first = ledger.run_or_infer(first).status == Status::cannot_tell;
    suspects = is_in_first ? first : subtract(suspects, first);
  }
  if (suspects.empty() || ledger.run(suspects).status != Status::cannot_tell) return std::nullopt;
  return suspects.front();
}

}  // namespace

std::optional<Metric> isolate_untold(Ledger& ledger, const MetricSet& metrics) {
  const Ledger::InStep step(ledger, Step::isolation);
  const std::vector<MetricSet> good_sets = ledger.sets_with(Status::success);
  if (good_sets.empty()) return std::nullopt;
  int tries = 0;
  for (const MetricSet& untold : ledger.sets_with(Status::cannot_tell)) {
    if (!is_subset(untold, metrics)) continue;
    const MetricFlags cleared = ledger.succeeded_with({});
    MetricSet suspects;
    for (const Metric metric : untold) {
      if (!cleared[metric]) suspects.push_back(metric);
    }
    if (suspects.empty()) continue;
    const std::optional<Metric> metric = halve(ledger, suspects);
    // A command may be unable to tell about any one metric, and still tell about more.
    if (metric && ledger.run(unite(good_sets.front(), {*metric})).status == Status::cannot_tell)
      return metric;
    if (++tries == kMostTries) break;
  }
  return std::nullopt;
}

}  // namespace metric_bisect
