#include "search/capacity.h"

#include <algorithm>
#include <random>
#include <set>

#include "base/invariant.h"
#include "model/metric_set.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kFewestSamples = 3;

constexpr std::size_t kAttemptsForEachSample = 4;

// Small sets fail by chance more easily, as when most pairs conflict: 24 pairs rule out a list in which a
// tenth of them succeed, nine times in ten. A large set that is no capacity limit is refuted by almost any
// sample.
std::size_t samples_wanted(std::size_t size) {
  if (size == 2) return 24;
  return size < 8 ? 10 : 6;
}

// Runs of neighbours catch a conflict between families, and scattered sets catch one within a run.
MetricList sample(const MetricSet& pool, std::size_t size, bool neighbours, std::mt19937& random) {
  if (neighbours) {
    const std::size_t start = random() % (pool.size() - size + 1);
    return slice(pool.list(), start, start + size);
  }
  return draw(pool.list(), size, random);
}

}  // namespace

CapacityTrial try_capacity(Ledger& ledger, const MetricSet& pool, std::size_t size,
                           const Signature& signature) {
  if (pool.size() <= size || ledger.largest_success() >= size) return {};
  const Ledger::InStep step(ledger, Step::capacity);
  std::mt19937 random(static_cast<std::uint32_t>(size));
  std::set<MetricSet> agreeing;
  const std::size_t wanted = samples_wanted(size);
  for (std::size_t attempt = 0; attempt < kAttemptsForEachSample * wanted && agreeing.size() < wanted;
       ++attempt) {
    const MetricList drawn = sample(pool, size, attempt % 2 == 0, random);
    const Outcome over = ledger.run_or_infer(MetricSet(drawn));
    if (over.succeeded()) return {};
    if (!over.shows(signature)) continue;
    const MetricSet smaller = MetricSet(slice(drawn, 1, size));
    const Outcome under = ledger.run_or_infer(smaller);
    if (under.shows(signature)) return {.smaller_failure = smaller};
    if (under.succeeded()) agreeing.insert(MetricSet(drawn));
  }
  return {.holds = agreeing.size() >= kFewestSamples};
}

void drop_contradicted_capacities(Ledger& ledger, Faults& faults) {
  for (Fault& fault : faults.conflicts) {
    if (fault.capacity == 0) continue;
    // A smaller set may hold another fault, with a signature of its own.
    const auto contradicts = [&](const MetricSet& set) {
      return set.size() == fault.capacity || ledger.run(set).shows(fault.outcome.signature);
    };
    const std::vector<MetricSet> failing = ledger.sets_with(Status::failure, fault.capacity);
    if (ledger.largest_success() <= fault.capacity &&
        std::none_of(failing.begin(), failing.end(), contradicts))
      continue;
    fault.capacity = 0;
    fault.has_substitutes = true;
  }
}

std::vector<MetricSet> split_evenly(const MetricSet& metrics, std::size_t capacity) {
  INVARIANT(capacity > 0);
  const std::size_t count = (metrics.size() + capacity - 1) / capacity;
  std::vector<MetricSet> groups;
  for (std::size_t i = 0; i < count; ++i) {
    groups.push_back(slice(metrics, i * metrics.size() / count, (i + 1) * metrics.size() / count));
  }
  return groups;
}

}  // namespace metric_bisect
