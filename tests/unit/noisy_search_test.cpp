// Machines on which any run may fail, and lists that are hard to search.
#include <doctest/doctest.h>

#include <algorithm>
#include <map>

#include "unit/claims.h"

namespace metric_bisect::planted {
namespace {

TEST_CASE("background noise blames no good metric") {
  constexpr unsigned kSeeds = 20;
  for (const unsigned percent : {2U, 5U}) {
    for (const int repeat : {1, 3}) {
      CAPTURE(percent);
      CAPTURE(repeat);
      const NoiseTally tally = diagnose_with_noise(kSeeds, percent, repeat);
      CHECK(tally.right >= kSeeds * 9 / 10);
      CHECK(tally.right + tally.inconclusive == kSeeds);
      CHECK(tally.over_600_probes <= kSeeds / 20);
    }
  }
}

Report diagnose_one_bad_name(unsigned seed, unsigned percent) {
  std::mt19937 random(seed);
  const Condition fails = [&](const Strings& set) {
    return random() % 100 < percent || contains(set, "b__m3");
  };
  Job job = job_for(unit_names({"a", "b"}, 5));
  job.repeat = 5;
  return diagnose(job, first_of({{fails, "1"}}));
}

TEST_CASE("a report of a noisy machine has both failure rates") {
  int with_both = 0;
  for (unsigned seed = 0; seed < 10; ++seed) {
    for (const Finding& finding : diagnose_one_bad_name(seed, 5).findings) {
      CHECK(finding.own_runs.failures == finding.own_runs.runs);
      CHECK(finding.background.failures * 4 <= finding.background.runs);
      if (finding.background.failures > 0) ++with_both;
    }
  }
  CHECK(with_both > 0);
}

TEST_CASE("noise far above 5% still blames no good metric") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    const Report report = diagnose_one_bad_name(seed, 20);
    if (report.verdict.is_inconclusive()) continue;
    REQUIRE(report.findings.size() == 1);
    CHECK(plan_in(report).excluded.size() == 1);
    CHECK(minimal_set_of(report.findings[0]) == Strings{"b__m3"});
  }
}

TEST_CASE("a name that always gives 'cannot tell' is isolated, and hides nothing") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Strings names = opaque_names(12 + 5 * seed, random);
    const Strings picked = draw(names, 4, random);
    const Behaviour telling = first_of({{all_of({picked[1], picked[2]}), "1"}, {all_of({picked[3]}), "2"}});
    const Report report = solve(job_for(names), [&](const Strings& set) {
      return contains(set, picked[0]) ? Outcome{.status = Status::cannot_tell} : telling(set);
    });
    CHECK(codes_of(report) == Strings{"", "1", "2"});
    const auto* untold = report.findings.back().as<CannotTell>();
    REQUIRE(untold != nullptr);
    CHECK(untold->metrics == Strings{picked[0]});
  }
}

TEST_CASE("a list that is 90% bad gets its answer") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Strings names = opaque_names(100, random);
    const Strings good = sorted(draw(names, 10, random));
    const Condition has_bad = [&](const Strings& set) {
      return !std::includes(good.begin(), good.end(), set.begin(), set.end());
    };
    const Plan plan = plan_in(solve(job_for(names), first_of({{has_bad, "1"}})));
    REQUIRE(plan.groups.size() == 1);
    CHECK(plan.groups[0].metrics == good);
  }
}

TEST_CASE("each block of slots is one finding, and 80 names are grouped in under 400 probes") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Strings names = opaque_names(80, random);
    const std::size_t blocks = 1 + seed % 4;
    const Report report = solve(
        job_for(names), first_of({{overflows_slots(names, blocks, seed % 2 == 0 ? 1 : 2, random), "1"}}));
    CHECK(report.findings.size() <= blocks);
    CHECK(report.probes.size() < 400);
  }
}

TEST_CASE("a capacity is not claimed where some names take more room") {
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    const Strings names = opaque_names(80, random);
    const Strings heavy = draw(names, 4, random);
    const Condition overflows = [&](const Strings& set) {
      const auto count =
          std::count_if(heavy.begin(), heavy.end(), [&](const auto& name) { return contains(set, name); });
      return set.size() + 2 * static_cast<std::size_t>(count) > 4;
    };
    const Report report = solve(job_for(names), first_of({{overflows, "1"}}));
    CHECK(report.findings.at(0).as<CapacityLimit>() == nullptr);
  }
}

}  // namespace
}  // namespace metric_bisect::planted
