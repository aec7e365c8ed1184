#include <doctest/doctest.h>

#include <algorithm>
#include <map>

#include "model/metric_name.h"
#include "unit/claims.h"

namespace metric_bisect::planted {
namespace {

// Each unit has 10 counters in a pass, and a metric takes from 1 to 12 of them.
Outcome count_passes(const Strings& set) {
  std::map<std::string_view, int> counters;
  int most = 0;
  for (const auto& name : set)
    most = std::max(most, counters[unit_of(name)] += 1 + (name.back() + name.front()) * 7 % 12);
  return {.replay_passes = (most + 9) / 10};
}

std::size_t first_fit(const Strings& order, int max_passes) {
  std::vector<Strings> groups;
  for (const auto& name : order) {
    if (!count_passes({name}).succeeded_within(max_passes)) continue;
    const auto home = std::find_if(groups.begin(), groups.end(), [&](Strings group) {
      group.push_back(name);
      return count_passes(group).succeeded_within(max_passes);
    });
    (home == groups.end() ? groups.emplace_back() : *home).push_back(name);
  }
  return groups.size();
}

Job grouping(const Strings& names, std::optional<int> max_passes) {
  Job job = job_for(names);
  job.task = Task::group;
  job.max_passes = max_passes;
  return job;
}

TEST_CASE("group makes no more groups than first fit in the list's order") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Strings order = draw(unit_names({"a", "b", "c", "d"}, 30), 50, random);
    const int max_passes = 1 + static_cast<int>(seed % 3);
    Job job = grouping(order, max_passes);
    job.jobs = 1 + seed % 2;
    const Report report = solve(job, count_passes);
    CHECK(name_of(report.verdict) == "ok");
    CHECK(plan_in(report).groups.size() <= first_fit(order, max_passes));
    for (const Exclusion& excluded : plan_in(report).excluded)
      CHECK(excluded.reason == ExclusionReason::too_many_passes);
  }
}

TEST_CASE("group --first is not ok for a list that needs too many passes") {
  Job job = grouping(unit_names({"a"}, 10), 2);
  job.first_only = true;
  CHECK(solve(job, count_passes).verdict == Verdict::of(Category::metric_conflict));
}

TEST_CASE("--keep-together holds metrics in one group") {
  const Strings names = unit_names({"a", "b", "c"}, 6);
  const Behaviour truth = first_of({{one_of_each({"a_", "b_"}), "1"}, {all_of({"c__m5"}), "2"}});
  Job job = grouping(names, std::nullopt);
  SUBCASE("where they pass") {
    job.keep_together = {spec_of_names({"b__m1", "c__m1"}), spec_of_names({"a__m2", "c__m2"})};
    const Plan plan = plan_in(solve(job, truth));
    CHECK(plan.groups.size() == 2);
    for (const PlanGroup& group : plan.groups) {
      CHECK(contains(group.metrics, "b__m1") == contains(group.metrics, "c__m1"));
      CHECK(contains(group.metrics, "a__m2") == contains(group.metrics, "c__m2"));
    }
  }
  SUBCASE("and leaves them out where they cannot") {
    job.keep_together = {spec_of_names({"a__m0", "b__m0"}), spec_of_names({"c__m4", "c__m5"})};
    Strings held_back;
    for (const Exclusion& excluded : plan_in(solve(job, truth)).excluded) {
      if (excluded.reason == ExclusionReason::keep_together) held_back.push_back(excluded.metric);
    }
    CHECK(sorted(held_back) == Strings{"a__m0", "b__m0", "c__m4"});
  }
}

}  // namespace
}  // namespace metric_bisect::planted
