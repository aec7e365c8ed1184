#include "search/packer.h"

#include <algorithm>
#include <map>

namespace metric_bisect {
namespace {

// A block that fails costs a probe for each halving, so it pays only after a few fits in a row.
constexpr std::size_t kFitsBeforeGalloping = 3;
// Skips grow with the square of the refusals in a row, so that a full group samples a long list in few
// probes. With this, all of GH100 takes 67,501 probes in place of 434,441, for the same 291 groups.
constexpr std::size_t kSkipDivisor = 128;

class GroupFiller {
 public:
  GroupFiller(Ledger& ledger, const PackingOptions& options, Faults& faults)
      : ledger_(ledger), options_(options), faults_(faults) {}

  // Takes from `remaining` what fits. It ends because each turn moves on, or halves the block.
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
        if (++fits_in_a_row >= kFitsBeforeGalloping && options_.gallops) block *= 2;
        continue;
      }
      fits_in_a_row = 0;
      if (block > 1) {
        block /= 2;
      } else if (const Metric metric = remaining[next++]; !fails_alone(metric)) {
        left.push_back(metric);
        Patience& patience = patience_[cluster_of(metric)];
        ++patience.refusals;
        patience.to_skip = is_exact() ? 0 : patience.refusals * patience.refusals / kSkipDivisor;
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

  bool is_exact() const { return options_.clusters == nullptr; }
  std::uint32_t cluster_of(Metric metric) const { return is_exact() ? 0 : options_.clusters->at(metric); }

  bool skips(Metric metric) {
    std::size_t& to_skip = patience_[cluster_of(metric)].to_skip;
    if (to_skip == 0) return false;
    --to_skip;
    return true;
  }

  // After one refusal more are likely, and refusals do not depend on each other.
  void look_ahead(const MetricList& remaining, std::size_t next) {
    if (!is_exact() || group_.empty() || next % ledger_.width() != 0) return;
    std::vector<MetricSet> sets;
    for (const Metric metric : slice(remaining, next, std::min(next + ledger_.width(), remaining.size()))) {
      if (MetricSet set = unite(group_, {metric}); !faults_.rule_out(set)) sets.push_back(std::move(set));
    }
    ledger_.prefetch(sets);
  }

  bool try_adding(const MetricList& metrics) {
    MetricSet larger = unite(group_, MetricSet(metrics));
    if (faults_.rule_out(larger) || !ledger_.run(larger).succeeded()) return false;
    group_ = std::move(larger);
    for (const Metric metric : metrics) patience_.erase(cluster_of(metric));
    return true;
  }

  bool fails_alone(Metric metric) {
    if (faults_.rule_out(unite(group_, {metric}))) return false;
    const Outcome outcome = ledger_.run({metric});
    if (outcome.failed()) faults_.add({.set = {metric}, .outcome = outcome});
    return outcome.failed();
  }

  Ledger& ledger_;
  const PackingOptions& options_;
  Faults& faults_;
  MetricSet group_;
  std::map<std::uint32_t, Patience> patience_;
};

}  // namespace

// The loop ends because each turn takes metrics out of the list, or gives up.
std::optional<std::vector<MetricSet>> pack(Ledger& ledger, MetricList order, const PackingOptions& options,
                                           Faults& faults) {
  const Ledger::InStep step(ledger, Step::packing);
  std::erase_if(order, [&](Metric metric) { return faults.alone.contains(metric); });
  std::vector<MetricSet> groups;
  while (!order.empty()) {
    MetricSet group = GroupFiller(ledger, options, faults).fill(order);
    if (group.empty() && !order.empty()) return std::nullopt;
    if (!group.empty()) groups.push_back(std::move(group));
  }
  return groups;
}

void join_groups(Ledger& ledger, const Faults& faults, std::vector<MetricSet>& groups) {
  const Ledger::InStep step(ledger, Step::packing);
  for (std::size_t kept = 0; kept < groups.size(); ++kept) {
    for (std::size_t other = groups.size() - 1; other > kept; --other) {
      MetricSet both = unite(groups[kept], groups[other]);
      if (faults.rule_out(both) || !ledger.run(both).succeeded()) continue;
      groups[kept] = std::move(both);
      groups.erase(groups.begin() + static_cast<std::ptrdiff_t>(other));
    }
  }
}

}  // namespace metric_bisect
