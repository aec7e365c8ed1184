#include "search/failing_subset.h"

#include "search/search.h"

namespace metric_bisect {
namespace {

Outcome the_failure() { return failure(Category::unknown, {"the-failure"}, ""); }

class SubsetOracle : public Oracle {
 public:
  SubsetOracle(const SubsetTest& fails, const MetricSet& suspects) : fails_(fails), suspects_(suspects) {}

  std::vector<Outcome> run(const std::vector<MetricSet>& sets, Step /*step*/) override {
    std::vector<Outcome> outcomes;
    for (const MetricSet& set : sets) outcomes.push_back(fails_(set) ? the_failure() : Outcome{});
    return outcomes;
  }

  MetricSet named_by(const Outcome& /*failure*/) const override { return suspects_; }

 private:
  const SubsetTest& fails_;
  const MetricSet& suspects_;
};

}  // namespace

MetricSet minimal_failing_subset(const Items& items, const SubsetTest& fails, bool all_are_known_to_fail,
                                 const MetricSet& suspects) {
  const MetricSet all = first_metrics(items.size());
  if (all.empty()) return {};
  // The caller confirms the set by a probe without it, so one run of each subset is enough here.
  Problem problem{.items = items, .order = all.list(), .first_only = true, .steadiness = Steadiness::steady};
  if (all_are_known_to_fail) problem.already_run.emplace_back(all, the_failure());
  SubsetOracle oracle(fails, suspects);
  const Solution solution = search(oracle, problem);
  if (solution.stop && solution.stop->can_be_resumed()) throw Stopped(*solution.stop);
  if (!solution.faults.alone.empty()) return {solution.faults.alone.begin()->first};
  const auto& conflicts = solution.faults.conflicts;
  return !conflicts.empty() && conflicts.front().minimal ? conflicts.front().set : MetricSet{};
}

}  // namespace metric_bisect
