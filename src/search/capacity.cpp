#include "search/capacity.h"

#include <algorithm>
#include <random>
#include <set>

namespace metric_bisect {
namespace {

constexpr std::size_t kFewestSamples = 3;

// Small sets fail by chance more easily, as when most pairs conflict.
std::size_t samples_wanted(std::size_t size) { return size == 2 ? 24 : size < 8 ? 10 : 6; }

// Runs of neighbours catch a conflict between families, and scattered sets catch one within a run.
MetricList sample(const MetricSet& pool, std::size_t size, bool neighbours, std::mt19937& random) {
  if (neighbours) {
    const std::size_t start = random() % (pool.size() - size + 1);
    return slice(pool, start, start + size);
  }
  // By hand, because std::shuffle differs between libraries and a journal must replay anywhere.
  MetricList drawn = pool;
  for (std::size_t i = 0; i < size; ++i) std::swap(drawn[i], drawn[i + random() % (drawn.size() - i)]);
  drawn.resize(size);
  return drawn;
}

}  // namespace

CapacityTrial try_capacity(Ledger& ledger, const MetricSet& pool, std::size_t size,
                           const Signature& signature) {
  if (pool.size() <= size || ledger.largest_pass() >= size) return {};
  std::mt19937 random(static_cast<std::uint32_t>(size));
  std::set<MetricSet> agreeing;
  const std::size_t wanted = samples_wanted(size);
  for (std::size_t attempt = 0; attempt < 4 * wanted && agreeing.size() < wanted; ++attempt) {
    const MetricList drawn = sample(pool, size, attempt % 2 == 0, random);
    const Outcome over = ledger.test(to_set(drawn));
    if (over.passed()) return {};
    if (!over.shows(signature)) continue;
    const MetricSet smaller = to_set(slice(drawn, 1, size));
    const Outcome under = ledger.test(smaller);
    if (under.shows(signature)) return {.smaller_failure = smaller};
    if (under.passed()) agreeing.insert(to_set(drawn));
  }
  return {.holds = agreeing.size() >= kFewestSamples};
}

std::vector<MetricSet> split_evenly(const MetricSet& metrics, std::size_t capacity) {
  const std::size_t count = (metrics.size() + capacity - 1) / capacity;
  std::vector<MetricSet> groups;
  for (std::size_t i = 0; i < count; ++i) {
    groups.push_back(slice(metrics, i * metrics.size() / count, (i + 1) * metrics.size() / count));
  }
  return groups;
}

}  // namespace metric_bisect
