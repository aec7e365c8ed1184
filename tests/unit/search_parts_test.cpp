// The parts of the search, each by itself.
#include <doctest/doctest.h>

#include <functional>

#include "diagnose/metrics/stages.h"
#include "search/colouring.h"
#include "search/noise.h"
#include "search/strategies/compaction.h"

namespace metric_bisect {
namespace {

class CountingOracle : public Oracle {
 public:
  explicit CountingOracle(std::function<bool(const MetricSet&)> fails) : fails_(std::move(fails)) {}

  std::vector<Outcome> run(const std::vector<MetricSet>& sets, Step step) override {
    std::vector<Outcome> outcomes;
    for (const MetricSet& set : sets) {
      steps.push_back(step);
      outcomes.push_back(fails_(set) ? failure(Category::unknown, {"planted"}, "") : Outcome{});
    }
    return outcomes;
  }

  std::vector<Step> steps;

 private:
  std::function<bool(const MetricSet&)> fails_;
};

Fault conflict(const MetricSet& set) { return {.set = set, .pivot = set.back(), .minimal = true}; }

TEST_CASE("the ledger runs a set once, infers subsets, and tags each probe") {
  CountingOracle oracle([](const MetricSet& set) { return set.contains(3); });
  Ledger ledger(oracle, 4, 1, Steadiness::steady);
  CHECK(ledger.run({0, 1, 2}).succeeded());
  CHECK(ledger.run({0, 1, 2}).succeeded());
  CHECK(ledger.run_or_infer({0, 2}).succeeded());
  {
    const Ledger::InStep step(ledger, Step::proof);
    CHECK(ledger.run_or_infer({2, 3}).failed());
  }
  CHECK(oracle.steps == std::vector{Step::whole_list, Step::proof});
}

TEST_CASE("the ledger stops inferring once a subset of a succeeding set has failed") {
  CountingOracle oracle([](const MetricSet& set) { return set == MetricSet{1}; });
  Ledger ledger(oracle, 3, 1, Steadiness::steady);
  CHECK(ledger.run_and_compare({0, 1, 2}).succeeded());
  CHECK_THROWS_AS(ledger.run_and_compare({1}), EvidenceChanged);
  CHECK(ledger.behaviour().non_monotonic);
  CHECK(ledger.run_or_infer({1}).failed());
}

TEST_CASE("evidence grows with failures, and falls with successes and with noise") {
  CHECK(evidence_of_fault({4, 4}, 0.05) > evidence_of_fault({2, 2}, 0.05));
  CHECK(evidence_of_fault({4, 2}, 0.05) < evidence_of_fault({2, 2}, 0.05));
  CHECK(evidence_of_fault({4, 4}, 0.2) < evidence_of_fault({4, 4}, 0.05));
  CHECK(evidence_of_fault({40, 2}, 0.05) < 1);
  CHECK(highest_background_rate({100, 10}) > likely_background_rate({100, 10}));
}

TEST_CASE("colouring finds the fewest groups") {
  const auto groups_for = [](const std::vector<Fault>& conflicts) {
    return separate(conflicts, std::vector<std::size_t>(5)).value_or(std::vector<MetricSet>{}).size();
  };
  std::vector<Fault> ring{conflict({0, 1}), conflict({1, 2}), conflict({2, 3}), conflict({3, 4})};
  CHECK(groups_for(ring) == 2);
  ring.push_back(conflict({0, 4}));
  CHECK(groups_for(ring) == 3);
  CHECK(groups_for({conflict({0, 1, 2, 3, 4})}) == 2);
}

TEST_CASE("compaction does away with a small group only where the others have room") {
  const Items items = metric_items({"a", "b", "c", "d", "e", "f", "g", "h"});
  const MetricSet none;
  const Heuristics all;
  const Hints hints(items, none, all);
  for (const std::size_t capacity : {3U, 4U}) {
    CountingOracle oracle([&](const MetricSet& set) { return set.size() > capacity; });
    Ledger ledger(oracle, items.size(), 1, Steadiness::steady);
    std::vector<MetricSet> groups{{0, 1, 2}, {3, 4, 5}, {6}, {7}};
    dissolve_small_groups(ledger, hints, groups);
    CHECK(groups.size() == (capacity == 3 ? 3 : 2));
    MetricList placed;
    for (const MetricSet& group : groups) {
      CHECK(group.size() <= capacity);
      placed.insert(placed.end(), group.begin(), group.end());
    }
    CHECK(placed.size() == items.size());
    CHECK(MetricSet(placed) == first_metrics(items.size()));
  }
}

TEST_CASE("a conflict from the first stage stands unless the second stage leaves a member out") {
  const Solution earlier{.faults = {.conflicts = {conflict({0, 1}), conflict({2, 3})}},
                         .one_group_fails = true};
  const Solution both =
      combine(earlier, {.faults = {.alone = {{3, failure(Category::unknown, {"planted"}, "")}}}});
  REQUIRE(both.faults.conflicts.size() == 1);
  CHECK(both.faults.conflicts[0].set == MetricSet{0, 1});
  CHECK(!both.one_group_fails);
}

}  // namespace
}  // namespace metric_bisect
