// Faults that always show.
#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "unit/claims.h"

namespace metric_bisect::planted {
namespace {

template <class Test>
void for_seeds(unsigned count, Test test) {
  for (unsigned seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    test(random, seed);
  }
}

std::size_t capacity_of(const Finding& finding) {
  const auto* limit = finding.as<CapacityLimit>();
  return limit == nullptr ? 0 : limit->capacity;
}

// By brute force, over every way to split the names that work alone.
std::size_t fewest_groups(Strings names, const Behaviour& truth) {
  std::erase_if(names, [&](const auto& name) { return truth({name}).failed(); });
  const std::size_t subsets = std::size_t{1} << names.size();
  std::vector<std::size_t> fewest(subsets, names.size());
  fewest[0] = 0;
  for (std::size_t subset = 1; subset < subsets; ++subset) {
    Strings set;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if ((subset >> i & 1U) != 0) set.push_back(names[i]);
    }
    if (truth(set).succeeded()) fewest[subset] = 1;
    for (std::size_t part = (subset - 1) & subset; part > 0; part = (part - 1) & subset)
      fewest[subset] = std::min(fewest[subset], fewest[part] + fewest[subset ^ part]);
  }
  return fewest.back();
}

TEST_CASE("a set of 1 to 6 that fails only together is found") {
  for_seeds(72, [](std::mt19937& random, unsigned seed) {
    const Strings names =
        seed % 4 == 0 ? unit_names({"a", "b", "c", "d"}, 30) : opaque_names(8 + random() % 300, random);
    const Strings culprits = sorted(draw(names, 1 + seed % 6, random));
    Job job = job_for(draw(names, names.size(), random));
    job.first_only = seed % 5 == 0;
    job.jobs = seed % 7 == 0 ? 4 : 1;
    const Report report = solve(job, first_of({{all_of(culprits), "1"}}));
    REQUIRE(report.findings.size() == 1);
    CHECK(minimal_set_of(report.findings[0]) == culprits);
    CHECK(capacity_of(report.findings[0]) == 0);
    CHECK(name_of(report.verdict) == (culprits.size() == 1 ? "bad-metric" : "metric-conflict"));
    if (!job.first_only) CHECK(plan_in(report).groups.size() == std::min<std::size_t>(culprits.size(), 2));
  });
}

TEST_CASE("independent causes each get a finding, with their own signature") {
  for_seeds(60, [](std::mt19937& random, unsigned seed) {
    const Strings names =
        seed % 2 == 0 ? unit_names({"a", "b", "c", "d", "e"}, 40) : opaque_names(200, random);
    Strings pool = draw(names, 16, random);
    std::vector<Fault> faults;
    Strings codes;
    for (unsigned cause = 0; cause < 2 + seed % 3; ++cause) {
      const auto size = static_cast<std::ptrdiff_t>(1 + random() % 3);
      codes.push_back(std::to_string(cause + 1));
      faults.push_back({all_of({pool.end() - size, pool.end()}), codes.back()});
      pool.erase(pool.end() - size, pool.end());
    }
    const Report report = solve(job_for(names), first_of(faults));
    CHECK(codes_of(report) == codes);
    CHECK(plan_in(report).groups.size() == plan_in(report).lower_bound);
  });
}

TEST_CASE("independent pairs with one signature are each found") {
  for_seeds(30, [](std::mt19937& random, unsigned /*seed*/) {
    const Strings names = opaque_names(150, random);
    const Strings picked = draw(names, 7, random);
    const Report report = solve(job_for(names), first_of({{all_of({picked[0], picked[1]}), "1"},
                                                          {all_of({picked[2], picked[3]}), "1"},
                                                          {all_of({picked[4], picked[5]}), "1"},
                                                          {all_of({picked[6]}), "1"}}));
    CHECK(report.findings.size() == 4);
    CHECK(plan_in(report).groups.size() == 2);
  });
}

TEST_CASE("whole families conflict") {
  const Strings names = unit_names({"a", "b", "c", "d", "e"}, 25);
  SUBCASE("two of them") {
    const Report report = solve(job_for(names), first_of({{one_of_each({"b_", "d_"}), "1"}}));
    CHECK(report.findings.size() == 1);
    CHECK(plan_in(report).groups.size() == 2);
    CHECK(report.probes.size() <= 25);
  }
  SUBCASE("three, each against each") {
    const Report report = solve(job_for(names), first_of({{one_of_each({"a_", "b_"}), "1"},
                                                          {one_of_each({"b_", "c_"}), "1"},
                                                          {one_of_each({"a_", "c_"}), "1"}}));
    CHECK(plan_in(report).groups.size() == 3);
    CHECK(plan_in(report).lower_bound == 3);
  }
  SUBCASE("three, only all together") {
    const Report report = solve(job_for(names), first_of({{one_of_each({"a_", "c_", "e_"}), "1"}}));
    CHECK(minimal_set_of(report.findings.at(0)).size() == 3);
    CHECK(plan_in(report).groups.size() == 2);
  }
}

TEST_CASE("a family whose members all conflict is one finding") {
  const auto two_of_b = [](const Strings& set) {
    return std::count_if(set.begin(), set.end(), [](const auto& name) { return name[0] == 'b'; }) > 1;
  };
  const Report report = solve(job_for(unit_names({"a", "b", "c"}, 10)), first_of({{two_of_b, "1"}}));
  CHECK(report.findings.size() == 1);
  CHECK(plan_in(report).groups.size() == 10);
}

TEST_CASE("families are found when the names mislead") {
  for_seeds(24, [](std::mt19937& random, unsigned seed) {
    const Strings names = seed % 2 == 0 ? unit_names({"a", "b", "c"}, 40) : opaque_names(120, random);
    const std::size_t count = 2 + seed / 2 % 2;
    const Strings members = draw(names, seed % 3 == 0 ? names.size() : 36, random);
    const Condition mixes = [&](const Strings& set) {
      std::set<std::size_t> families;
      for (std::size_t i = 0; i < members.size(); ++i) {
        if (std::binary_search(set.begin(), set.end(), members[i])) families.insert(i % count);
      }
      return families.size() > 1;
    };
    const Report report = solve(job_for(names), first_of({{mixes, "1"}}));
    CHECK(plan_in(report).groups.size() == count);
    CHECK(report.findings.size() <= 3);
    CHECK(report.probes.size() <= 500);
  });
}

TEST_CASE("a capacity limit is named, and the list is split evenly") {
  for (const std::size_t capacity : {1U, 2U, 5U, 16U, 40U, 99U, 150U}) {
    CAPTURE(capacity);
    for_seeds(2, [&](std::mt19937& random, unsigned seed) {
      const Strings names = seed == 0 ? unit_names({"a", "b", "c", "d"}, 50) : opaque_names(200, random);
      const Report report = solve(job_for(names), first_of({{more_than(capacity), "1"}}));
      REQUIRE(report.findings.size() == 1);
      CHECK(capacity_of(report.findings[0]) == capacity);
      const auto groups = plan_in(report).groups;
      CHECK(groups.size() == (200 + capacity - 1) / capacity);
      CHECK(groups.front().metrics.size() - groups.back().metrics.size() <= 1);
      CHECK(report.probes.size() <= 120 + groups.size() + std::min<std::size_t>(capacity, 65));
    });
  }
}

TEST_CASE("a capacity limit does not hide other faults") {
  for_seeds(12, [](std::mt19937& random, unsigned seed) {
    const Strings names = opaque_names(120, random);
    const Strings picked = draw(names, 3, random);
    std::vector<Fault> faults{
        {more_than(30), "1"}, {all_of({picked[0]}), "2"}, {all_of({picked[1], picked[2]}), "3"}};
    if (seed % 2 == 0) std::reverse(faults.begin(), faults.end());
    const Report report = solve(job_for(names), first_of(faults));
    CHECK(contains(codes_of(report), "1"));
    CHECK(contains(codes_of(report), "2"));
    CHECK(plan_in(report).groups.size() <= 5);
  });
}

TEST_CASE("any mix of small faults gets a true answer with the fewest groups") {
  for_seeds(150, [](std::mt19937& random, unsigned seed) {
    const Strings names = seed % 2 == 0 ? unit_names({"a", "b", "c"}, 3) : opaque_names(10, random);
    std::vector<Fault> faults;
    for (unsigned i = 0; i < 1 + seed % 13; ++i)
      faults.push_back({all_of(draw(names, 1 + random() % 3, random)), std::to_string(random() % 3)});
    const Report report = solve(job_for(names), first_of(faults));
    const std::size_t fewest = fewest_groups(names, first_of(faults));
    CHECK(plan_in(report).groups.size() == fewest);
    CHECK(plan_in(report).lower_bound == fewest);
  });
}

TEST_CASE("a metric that a message names is tried first, and cleared if it passes") {
  std::mt19937 random(1);
  const Strings names = opaque_names(2000, random);
  for (const std::size_t named : {777U, 12U}) {
    const Report report = solve(job_for(names), [&](const Strings& set) {
      Outcome outcome = first_of({{all_of({names[777]}), "1"}})(set);
      outcome.suspects = {names[named]};
      return outcome;
    });
    CHECK(minimal_set_of(report.findings.at(0)) == Strings{names[777]});
    CHECK(report.probes.size() <= (named == 777 ? 7 : 24));
  }
}

TEST_CASE("--first stays within its budget of probes among 3,650 names") {
  for (const auto& [size, budget] : {std::pair{1U, 18U}, {2U, 35U}, {3U, 50U}}) {
    std::vector<std::size_t> counts;
    for (unsigned seed = 0; seed < 9; ++seed) {
      std::mt19937 random(seed);
      const Strings names = opaque_names(3650, random);
      Job job = job_for(draw(names, names.size(), random));
      job.first_only = true;
      counts.push_back(solve(job, first_of({{all_of(draw(names, size, random)), "1"}})).probes.size());
    }
    std::sort(counts.begin(), counts.end());
    CHECK(counts[counts.size() / 2] <= budget);
  }
}

TEST_CASE("a file error at any probe keeps what was proved, and the journal resumes it") {
  const Strings names = unit_names({"a", "b", "c"}, 8);
  const Behaviour truth = first_of({{all_of({names[5]}), "2"}, {all_of({names[9], names[20]}), "1"}});
  const Report whole = solve(job_for(names), truth);
  Runner runner;
  for (std::size_t finished = 1; finished < whole.probes.size(); ++finished) {
    CAPTURE(finished);
    const ScratchFolder folder(runner.scratch());
    Job job = job_for(names);
    job.journal = folder.write("journal", "");
    std::size_t probe = 0;
    const Report partial = diagnose(job, [&](const Strings& set) {
      return ++probe > finished ? throw UserError("the disk is full") : truth(set);
    });
    CHECK(partial.stop.value_or(Stop{}).reason == StopReason::file_error);
    CHECK(partial.probes.size() == finished);
    check_claims(partial, truth);
    const Report resumed = solve(job, truth);
    CHECK(resumed.resumed_probes == finished);
    CHECK(codes_of(resumed) == codes_of(whole));
  }
}

TEST_CASE("a budget ends the search with a partial answer that is still true") {
  std::mt19937 random(3);
  const Strings names = opaque_names(300, random);
  const Behaviour truth = first_of({{all_of({names[5]}), "2"}, {all_of({names[50], names[250]}), "1"}});
  const std::size_t needed = solve(job_for(names), truth).probes.size();
  for (std::size_t budget = 1; budget < needed; ++budget) {
    Job job = job_for(names);
    job.max_probes = budget;
    const Report report = diagnose(job, truth);
    CHECK(name_of(report.verdict) == "inconclusive");
    CHECK(report.probes.size() == budget);
    CHECK(!report.plan);
    check_claims(report, truth);
  }
}

}  // namespace
}  // namespace metric_bisect::planted
