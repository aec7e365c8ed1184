#include "search/slots.h"

#include <algorithm>
#include <set>

#include "model/metric_set.h"
#include "search/narrow.h"

namespace metric_bisect {
namespace {

// In a shorter list a quarter is too small to overflow anything, and exact packing is cheap anyway.
constexpr std::size_t kSmallestCrowd = 24;
// With this many for each metric, 80 names take under 400 probes in all, and about one group in ten more than
// exact first fit makes with twice the probes.
constexpr double kRefusalsPerMetric = 1.5;
constexpr std::size_t kFewestRefusalsOfAGroup = 4;
// A block that has a quarter of the refusals is missed once in a hundred times.
constexpr std::size_t kRefusalsToExplain = 16;
// Narrowing takes about a dozen probes, so this many that find no new block end the search for one.
constexpr int kMostFruitlessNarrowings = 2;
constexpr std::size_t kSwapsToTry = 3;
constexpr std::size_t kMostConflictsToLink = 24;

class SlotPacker {
 public:
  SlotPacker(Ledger& ledger, const MetricList& metrics, Faults& faults)
      : ledger_(ledger),
        faults_(faults),
        remaining_(shuffled(metrics)),
        refusals_left_(kRefusalsPerMetric * static_cast<double>(metrics.size())) {
    std::erase_if(remaining_, [&](Metric metric) { return faults.alone.contains(metric); });
  }

  // The loop ends because each turn takes a metric out of those that remain.
  std::optional<std::vector<MetricSet>> run() {
    while (!remaining_.empty()) {
      // A metric that is often refused takes many slots. It begins a group, and the small ones fill that up.
      std::stable_sort(remaining_.begin(), remaining_.end(),
                       [&](Metric a, Metric b) { return refusals_[a] < refusals_[b]; });
      const Metric first = remaining_.back();
      remaining_.pop_back();
      const Outcome alone = ledger_.run({first});
      if (alone.status == Status::cannot_tell) return std::nullopt;
      if (alone.failed()) faults_.add({.set = {first}, .outcome = alone});
      if (alone.succeeded()) groups_.push_back(fill({first}));
    }
    return groups_;
  }

 private:
  std::size_t refusals_allowed() const {
    constexpr double kGuessedGroupSize = 6;
    const double size = groups_.empty() ? kGuessedGroupSize
                                        : static_cast<double>(placed_) / static_cast<double>(groups_.size());
    const double groups_to_come = static_cast<double>(remaining_.size()) / size + 1;
    return std::max(static_cast<std::size_t>(std::max(refusals_left_, 0.0) / groups_to_come),
                    kFewestRefusalsOfAGroup);
  }

  MetricSet fill(MetricSet group) {
    std::size_t allowed = refusals_allowed();
    for (const Metric metric : remaining_) {
      if (allowed == 0) break;
      MetricSet larger = unite(group, {metric});
      if (faults_.rule_out(larger)) continue;
      if (ledger_.run(larger).succeeded()) {
        group = std::move(larger);
        continue;
      }
      ++refusals_[metric];
      --allowed;
      --refusals_left_;
    }
    std::erase_if(remaining_, [&](Metric metric) { return group.contains(metric); });
    placed_ += group.size();
    return group;
  }

  Ledger& ledger_;
  Faults& faults_;
  MetricList remaining_;
  std::map<Metric, std::size_t> refusals_;
  double refusals_left_;
  std::size_t placed_ = 0;
  std::vector<MetricSet> groups_;
};

// Each minimal set less one member fits. Two such remainders fit side by side only if their blocks differ, or
// if the members that were taken out were large.
bool share_a_block(Ledger& ledger, const Fault& a, const Fault& b) {
  if (a.outcome.signature != b.outcome.signature) return false;
  if (!intersect(a.set, b.set).empty()) return true;
  for (std::size_t i = 0; i < kSwapsToTry; ++i) {
    const MetricSet mixed = unite(subtract(a.set, {a.set[i % a.set.size()]}),
                                  subtract(b.set, {b.set[(i + i / 2) % b.set.size()]}));
    if (ledger.run(mixed).shows(a.outcome.signature)) return true;
  }
  return false;
}

// Returns whether the conflict is of a block that was known.
bool link(Ledger& ledger, std::vector<Fault>& conflicts, std::size_t place) {
  Fault& conflict = conflicts[place];
  conflict.block = place + 1;
  bool is_known = false;
  std::map<std::size_t, std::size_t> tried;  // by block
  for (std::size_t other = 0; other < place; ++other) {
    const std::size_t block = conflicts[other].block;
    const bool is_free_to_check = !intersect(conflict.set, conflicts[other].set).empty();
    if (block == conflict.block || (++tried[block] > 1 && !is_free_to_check)) continue;
    if (!share_a_block(ledger, conflicts[other], conflict)) continue;
    const std::size_t joined = conflict.block;
    for (std::size_t member = 0; member <= place; ++member) {
      if (conflicts[member].block == joined) conflicts[member].block = block;
    }
    is_known = true;
  }
  return is_known;
}

// Whether the metric can take the place of a member of some known conflict, which is then marked as a limit.
bool fits_a_known_block(Ledger& ledger, Metric metric, const Signature& signature,
                        std::vector<Fault>& conflicts) {
  std::set<std::size_t> tried;
  for (Fault& conflict : conflicts) {
    if (conflict.outcome.signature != signature) continue;
    if (conflict.set.contains(metric)) return true;
  }
  for (Fault& conflict : conflicts) {
    if (conflict.outcome.signature != signature || !tried.insert(conflict.block).second) continue;
    for (const Metric member : {conflict.set.front(), conflict.set.back()}) {
      if (!ledger.run(unite(subtract(conflict.set, {member}), {metric})).shows(signature)) continue;
      conflict.has_substitutes = true;
      return true;
    }
  }
  return false;
}

// The failing sets that are part of a group and one metric more, with that metric.
std::vector<std::pair<MetricSet, Metric>> refusals_in(const Ledger& ledger,
                                                      const std::vector<MetricSet>& groups,
                                                      const Faults& faults) {
  std::vector<std::pair<MetricSet, Metric>> refusals;
  MetricSet seen = faults.failing_alone();
  for (const MetricSet& failing : ledger.sets_with(Status::failure)) {
    for (const MetricSet& group : groups) {
      const MetricSet others = subtract(failing, group);
      if (others.size() != 1 || failing.size() == 1 || seen.contains(others.front())) continue;
      seen.insert(others.front());
      refusals.emplace_back(failing, others.front());
    }
  }
  return refusals;
}

}  // namespace

bool is_crowded(Ledger& ledger, const MetricSet& pool) {
  if (pool.size() < kSmallestCrowd) return false;
  const Ledger::InStep step(ledger, Step::slots);
  constexpr std::size_t kParts = 4;
  const MetricList mixed = shuffled(pool.list());
  std::size_t successes = 0;
  for (std::size_t part = 0; part < kParts && successes < 2; ++part) {
    const MetricSet set(slice(mixed, part * mixed.size() / kParts, (part + 1) * mixed.size() / kParts));
    if (!ledger.run(set).failed()) ++successes;
  }
  return successes < 2;
}

std::optional<std::vector<MetricSet>> pack_into_slots(Ledger& ledger, const MetricList& metrics,
                                                      Faults& faults) {
  const Ledger::InStep step(ledger, Step::packing);
  return SlotPacker(ledger, metrics, faults).run();
}

void keep_one_conflict_of_each_block(Faults& faults) {
  std::vector<Fault> kept;
  for (const Fault& conflict : faults.conflicts) {
    const auto same_block = [&](const Fault& other) {
      return other.block != 0 && other.block == conflict.block && other.minimal;
    };
    const auto first = std::find_if(kept.begin(), kept.end(), same_block);
    if (first == kept.end()) {
      kept.push_back(conflict);
    } else {
      first->has_substitutes = true;
    }
  }
  faults.conflicts = std::move(kept);
}

void find_limits(Ledger& ledger, const std::vector<MetricSet>& groups, Faults& faults) {
  std::vector<Fault>& conflicts = faults.conflicts;
  if (conflicts.empty() || conflicts.size() > kMostConflictsToLink) return;
  const Ledger::InStep step(ledger, Step::slots);
  const auto refusals = refusals_in(ledger, groups, faults);
  for (std::size_t place = 0; place < conflicts.size(); ++place) link(ledger, conflicts, place);

  const std::size_t samples = std::min(refusals.size(), kRefusalsToExplain);
  int fruitless = 0;
  for (std::size_t sample = 0; sample < samples && fruitless < kMostFruitlessNarrowings; ++sample) {
    const auto& [failing, metric] = refusals[sample * refusals.size() / samples];
    const Outcome outcome = ledger.run(failing);
    if (!outcome.failed() || fits_a_known_block(ledger, metric, outcome.signature, conflicts)) continue;
    MetricList order = subtract(failing, {metric}).list();
    order.push_back(metric);
    const Fault fault = narrow(ledger, order);
    const std::size_t known = conflicts.size();
    if (fault.set.size() > 1) faults.add(fault);
    if (conflicts.size() == known || link(ledger, conflicts, known)) ++fruitless;
  }
}

}  // namespace metric_bisect
