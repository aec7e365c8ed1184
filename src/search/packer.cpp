#include "search/packer.h"

#include <algorithm>
#include <map>

#include "search/compaction.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kFitsBeforeGalloping = 3;
// Skips grow with the square of the refusals in a row, so that a full group samples a long list in few
// probes.
constexpr std::size_t kSkipDivisor = 128;

bool is_known_to_fail(const Faults& faults, const MetricSet& set) {
  return std::any_of(faults.conflicts.begin(), faults.conflicts.end(), [&](const Fault& fault) {
    return is_subset(fault.set, set) || (fault.capacity != 0 && set.size() > fault.capacity);
  });
}

class GroupFiller {
 public:
  GroupFiller(Ledger& ledger, const Hints& hints, Faults& faults, bool exact)
      : ledger_(ledger), hints_(hints), faults_(faults), exact_(exact) {}

  // Takes from `remaining` what fits.
  MetricSet fill(MetricList& remaining) {
    MetricList left;
    std::size_t block = 1;
    std::size_t fits_in_a_row = 0;
    for (std::size_t next = 0; next < remaining.size();) {
      if (block == 1 && skips(remaining[next])) {
        left.push_back(remaining[next++]);
        continue;
      }
      block = std::min(block, remaining.size() - next);
      if (fits_in_a_row == 0 && block == 1) look_ahead(remaining, next);
      if (try_adding(slice(remaining, next, next + block))) {
        next += block;
        if (++fits_in_a_row >= kFitsBeforeGalloping) block *= 2;
        continue;
      }
      fits_in_a_row = 0;
      if (block > 1) {
        block /= 2;
      } else if (const Metric metric = remaining[next++]; !fails_alone(metric)) {
        left.push_back(metric);
        Patience& patience = patience_[hints_.cluster_of(metric)];
        ++patience.refusals;
        patience.to_skip = exact_ ? 0 : patience.refusals * patience.refusals / kSkipDivisor;
      }
    }
    remaining = std::move(left);
    return group_;
  }

 private:
  struct Patience {
    std::size_t refusals = 0;
    std::size_t to_skip = 0;
  };

  bool skips(Metric metric) {
    std::size_t& to_skip = patience_[hints_.cluster_of(metric)].to_skip;
    if (to_skip == 0) return false;
    --to_skip;
    return true;
  }

  // After one refusal more are likely, and refusals do not depend on each other.
  void look_ahead(const MetricList& remaining, std::size_t next) {
    if (!exact_ || group_.empty() || next % ledger_.width() != 0) return;
    std::vector<MetricSet> sets;
    for (const Metric metric : slice(remaining, next, std::min(next + ledger_.width(), remaining.size()))) {
      if (MetricSet set = unite(group_, {metric}); !is_known_to_fail(faults_, set))
        sets.push_back(std::move(set));
    }
    ledger_.prefetch(sets);
  }

  bool try_adding(const MetricList& metrics) {
    MetricSet larger = unite(group_, to_set(metrics));
    if (is_known_to_fail(faults_, larger) || !ledger_.measure(larger).passed()) return false;
    group_ = std::move(larger);
    for (const Metric metric : metrics) patience_.erase(hints_.cluster_of(metric));
    return true;
  }

  bool fails_alone(Metric metric) {
    if (is_known_to_fail(faults_, unite(group_, {metric}))) return false;
    const Outcome outcome = ledger_.measure({metric});
    if (outcome.failed()) faults_.add({.set = {metric}, .outcome = outcome});
    return outcome.failed();
  }

  Ledger& ledger_;
  const Hints& hints_;
  Faults& faults_;
  bool exact_;
  MetricSet group_;
  std::map<std::uint32_t, Patience> patience_;
};

}  // namespace

std::optional<std::vector<MetricSet>> pack(Ledger& ledger, const Hints& hints, MetricList order,
                                           Faults& faults) {
  std::erase_if(order, [&](Metric metric) { return faults.alone.contains(metric); });
  // With no clusters to go by, or a capacity that ends each group, skipping would save nothing.
  const bool exact = order.size() <= kLongestExactPacking || !hints.has_units() || faults.capacity() != 0;
  std::vector<MetricSet> groups;
  while (!order.empty()) {
    MetricSet group = GroupFiller(ledger, hints, faults, exact).fill(order);
    if (group.empty() && !order.empty()) return std::nullopt;
    if (!group.empty()) groups.push_back(std::move(group));
  }
  if (!exact) dissolve_small_groups(ledger, hints, groups);
  return groups;
}

void join_groups(Ledger& ledger, const Faults& faults, std::vector<MetricSet>& groups) {
  for (std::size_t kept = 0; kept < groups.size(); ++kept) {
    for (std::size_t other = groups.size() - 1; other > kept; --other) {
      MetricSet both = unite(groups[kept], groups[other]);
      if (is_known_to_fail(faults, both) || !ledger.measure(both).passed()) continue;
      groups[kept] = std::move(both);
      groups.erase(groups.begin() + static_cast<std::ptrdiff_t>(other));
    }
  }
}

}  // namespace metric_bisect
