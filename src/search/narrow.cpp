// Invariant: `members_` and `candidates_` together were run, and showed the signature.
//
// The shortest prefix of the candidates that still shows it ends in a metric that the failure needs. That
// metric becomes a member, all after it are dropped, and so on until the members fail by themselves. An
// outcome that is neither a success nor the signature never breaks the invariant: at worst it adds a needless
// member, which the proof removes.
#include "search/narrow.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/invariant.h"
#include "search/capacity.h"

namespace metric_bisect {
namespace {

// A larger set costs more to prove than it tells anyone.
constexpr std::size_t kLargestProvedSet = 65;
// Up to this size, trying every set with two members taken out costs under 70 probes.
constexpr std::size_t kLargestSetToStepRound = 12;
// Two of four parts make half the set, and two of eight a quarter.
constexpr std::array<std::size_t, 2> kPartCounts = {4, 8};

class Narrowing {
 public:
  Narrowing(Ledger& ledger, MetricList failing)
      : ledger_(ledger),
        candidates_(std::move(failing)),
        outcome_(ledger.run_and_compare(MetricSet(candidates_))) {}

  // Either a fault, or a smaller failing set to start again from.
  struct Result {
    Fault fault;
    MetricSet start_again;
  };

  // The loop ends because each turn makes a candidate a member.
  Result run(const NarrowingOptions& options) {
    INVARIANT(outcome_.failed());
    if (const auto named = ledger_.named_by(outcome_, MetricSet(candidates_)); !named.empty()) {
      members_.push_back(named.front());
      std::erase(candidates_, named.front());
    }
    bool adjacent = false;
    bool sampled = false;
    while (!candidates_.empty() && (members_.empty() || !shows(0))) {
      if (members_.size() > kLargestProvedSet) return {.fault = fault(with_prefix(candidates_.size()))};
      const bool at_head = options.partner_at_head && !members_.empty() && shows(1);
      const std::size_t length = at_head ? 1 : shortest_failing_prefix(adjacent);
      if (MetricSet smaller = failing_parts_beside_untold(length); !smaller.empty())
        return {.start_again = std::move(smaller)};
      adjacent = !members_.empty() && length == candidates_.size();
      members_.push_back(candidates_[length - 1]);
      candidates_.resize(length - 1);
      // Neighbours are rarely both needed, unless any metric would do or the failure was a stray one.
      if (!adjacent || sampled) continue;
      sampled = true;
      const MetricSet whole = with_prefix(candidates_.size());
      ledger_.run_twice(whole);
      CapacityTrial trial = try_capacity(ledger_, options.pool, whole.size(), outcome_.signature);
      if (!trial.smaller_failure.empty()) return {.start_again = std::move(trial.smaller_failure)};
      if (trial.holds) return at_capacity(whole);
    }
    return prove_minimal(MetricSet(members_));
  }

 private:
  MetricSet with_prefix(std::size_t length) const {
    return unite(MetricSet(members_), MetricSet(slice(candidates_, 0, length)));
  }

  bool shows(std::size_t length) {
    return ledger_.run_or_infer(with_prefix(length)).shows(outcome_.signature);
  }

  std::size_t shortest_failing_prefix(bool last_is_likely) {
    std::size_t succeeding = 0;
    std::size_t failing = candidates_.size();
    if (last_is_likely && failing > 1 && !shows(failing - 1)) return failing;
    while (failing - succeeding > 1) {
      for (std::size_t cut : cuts_between(succeeding, failing)) {
        cut = nearest_telling_cut(cut, succeeding, failing);
        if (cut <= succeeding || cut >= failing) continue;
        if (shows(cut)) {
          failing = cut;
        } else {
          succeeding = cut;
        }
      }
    }
    return failing;
  }

  std::vector<std::size_t> cuts_between(std::size_t succeeding, std::size_t failing) {
    const std::size_t parts = std::min(ledger_.width() + 1, failing - succeeding);
    std::vector<std::size_t> cuts;
    std::vector<MetricSet> sets;
    for (std::size_t i = 1; i < parts; ++i) {
      cuts.push_back(succeeding + (failing - succeeding) * i / parts);
      if (parts > 2) sets.push_back(with_prefix(cuts.back()));
    }
    ledger_.prefetch(sets);
    return cuts;
  }

  std::size_t nearest_telling_cut(std::size_t cut, std::size_t succeeding, std::size_t failing) {
    if (cut <= succeeding || cut >= failing) return cut;
    for (const std::size_t other : {cut, cut + 1, cut - 1, (cut + failing) / 2, (succeeding + cut) / 2}) {
      if (other <= succeeding || other >= failing) continue;
      if (ledger_.run_or_infer(with_prefix(other)).status != Status::cannot_tell) return other;
    }
    return cut;
  }

  // Where the next shorter prefix cannot tell, this one's last metric may be needless. Two parts of the set,
  // taken together, may be small enough to tell. Empty if none shows the signature.
  MetricSet failing_parts_beside_untold(std::size_t length) {
    if (tried_parts_ || ledger_.run_or_infer(with_prefix(length - 1)).status != Status::cannot_tell)
      return {};
    const MetricSet whole = with_prefix(length);
    if (whole.size() <= kLargestSetToStepRound) return {};
    tried_parts_ = true;
    for (const std::size_t count : kPartCounts) {
      const auto parts = split_evenly(whole, (whole.size() + count - 1) / count);
      // The last part first: it is the likeliest to hold a culprit.
      for (std::size_t second = parts.size(); second-- > 1;) {
        for (std::size_t first = 0; first < second; ++first) {
          MetricSet both = unite(parts[first], parts[second]);
          if (ledger_.run_or_infer(both).shows(outcome_.signature)) return both;
        }
      }
    }
    return {};
  }

  Fault fault(const MetricSet& set) {
    const auto pivot =
        std::find_if(members_.begin(), members_.end(), [&](Metric member) { return set.contains(member); });
    return {.set = set,
            .outcome = ledger_.run_and_compare(set),
            .pivot = pivot == members_.end() ? set.back() : *pivot};
  }

  Result at_capacity(const MetricSet& whole) {
    Result result = whole.size() <= kLargestProvedSet ? prove_minimal(whole) : Result{.fault = fault(whole)};
    if (result.fault.set == whole) result.fault.capacity = whole.size() - 1;
    return result;
  }

  // Each call that it makes is with a smaller set.
  Result prove_minimal(const MetricSet& set) {
    const Ledger::InStep step(ledger_, Step::proof);
    std::vector<MetricSet> remainders;
    for (const Metric member : set) remainders.push_back(subtract(set, {member}));
    ledger_.prefetch(remainders);

    Result result{.fault = fault(set)};
    result.fault.minimal = true;
    for (const auto& remainder : remainders) {
      const Outcome outcome = ledger_.run_and_compare(remainder);
      if (outcome.shows(outcome_.signature)) return prove_minimal(remainder);
      if (outcome.failed()) result.start_again = remainder;
      if (!outcome.succeeded()) result.fault.minimal = false;
    }
    // A remainder that cannot tell may still hold a smaller set that can.
    for (std::size_t i = 0; i < remainders.size() && set.size() <= kLargestSetToStepRound; ++i) {
      if (ledger_.run_and_compare(remainders[i]).status != Status::cannot_tell) continue;
      for (const Metric member : remainders[i]) {
        const MetricSet smaller = subtract(remainders[i], {member});
        if (ledger_.run_or_infer(smaller).shows(outcome_.signature)) return prove_minimal(smaller);
      }
    }
    return result;
  }

  Ledger& ledger_;
  MetricList members_;
  MetricList candidates_;
  Outcome outcome_;
  bool tried_parts_ = false;
};

}  // namespace

Fault narrow(Ledger& ledger, MetricList failing, const NarrowingOptions& options) {
  const Ledger::InStep step(ledger, Step::narrowing);
  // The loop ends because each new start is a smaller set.
  const auto follow = [&](MetricList list, const NarrowingOptions& how) {
    for (;;) {
      const std::size_t size = list.size();
      auto result = Narrowing(ledger, std::move(list)).run(how);
      if (result.start_again.empty()) return result.fault;
      INVARIANT(result.start_again.size() < size);
      list = result.start_again.list();
    }
  };
  Fault fault = follow(failing, options);
  // A sample led to some other fault, which does not explain this list.
  const bool strayed = fault.capacity == 0 && !is_subset(fault.set, MetricSet(failing));
  if (strayed) fault = follow(std::move(failing), {.partner_at_head = options.partner_at_head});
  INVARIANT(fault.outcome.failed());
  return fault;
}

namespace {

// Where sets cannot tell for another reason, such as their size, each try is wasted.
constexpr int kMostTries = 3;

// The loop ends because each turn halves the suspects.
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
