// Faults that come and go, outcomes that cannot tell, and machines that change.
#include <doctest/doctest.h>

#include <algorithm>

#include "unit/claims.h"

namespace metric_bisect::planted {
namespace {

struct Tally {
  int right = 0;
  int wrong = 0;
};

Tally diagnose_flaky(int runs, int repeat, unsigned percent) {
  Tally tally;
  for (int seed = 0; seed < runs; ++seed) {
    std::mt19937 random(static_cast<unsigned>(seed));
    const Strings names = opaque_names(100, random);
    const Strings culprits = sorted(draw(names, 1 + static_cast<std::size_t>(seed) % 3, random));
    Job job = job_for(names);
    job.repeat = repeat;
    job.first_only = seed % 2 == 0;
    const Condition present = all_of(culprits);
    const Report report = diagnose(
        job, first_of({{[&](const Strings& set) { return present(set) && random() % 100 < percent; }, "1"}}));
    if (name_of(report.verdict) == "inconclusive" || (name_of(report.verdict) == "ok" && repeat == 1))
      continue;
    const auto groups = plan_in(report).groups;
    const bool plan_holds = std::none_of(groups.begin(), groups.end(),
                                         [&](const PlanGroup& group) { return present(group.metrics); });
    ++(report.findings.size() == 1 && minimal_set_of(report.findings[0]) == culprits && plan_holds
           ? tally.right
           : tally.wrong);
  }
  return tally;
}

TEST_CASE("with --repeat 5, a fault that shows 70% of the time is diagnosed") {
  const Tally tally = diagnose_flaky(300, 5, 70);
  CHECK(tally.right >= 270);
  CHECK(tally.wrong <= 3);
}

TEST_CASE("with no --repeat, contradictions raise the repeats") {
  const Tally tally = diagnose_flaky(200, 1, 70);
  CHECK(tally.right >= 110);
  CHECK(tally.wrong <= 8);
}

TEST_CASE("the failure rate seen is reported") {
  int runs = 0;
  Job job = job_for({"a", "b", "c", "d"});
  job.repeat = 5;
  const Report report = diagnose(job, first_of({{[&](const Strings& set) {
                                                   return all_of({"b", "c"})(set) && ++runs % 2 == 0;
                                                 },
                                                 "1"}}));
  CHECK(minimal_set_of(report.findings.at(0)) == Strings{"b", "c"});
  CHECK(report.findings[0].own_runs.failures < report.findings[0].own_runs.runs);
}

TEST_CASE("one stray failure blames no metric") {
  std::mt19937 random(0);
  const Strings names = opaque_names(64, random);
  for (int stray = 1; stray <= 24; ++stray) {
    CAPTURE(stray);
    for (const bool has_fault : {false, true}) {
      int probe = 0;
      const Behaviour truth = first_of({{[&](const Strings& set) {
                                           return has_fault && all_of({names[9], names[40]})(set);
                                         },
                                         "1"}});
      const Report report = diagnose(job_for(names), [&](const Strings& set) {
        return ++probe == stray ? failure(Category::unknown, {"exit-status", "1"}, "") : truth(set);
      });
      check_claims(report, truth);
      CHECK(report.findings.size() == (has_fault ? 1 : 0));
    }
  }
}

TEST_CASE("sets that cannot tell are stepped round, and never taken as proof") {
  int answered = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Strings names = opaque_names(128, random);
    const Strings culprits = sorted(draw(names, 1 + seed % 2, random));
    const Behaviour telling = first_of({{all_of(culprits), "1"}});
    const Behaviour truth = [&](const Strings& set) {
      const bool untold = set.size() > 2 && set.size() < 126 && fingerprint(join(set, "")).back() < '3';
      return untold ? Outcome{.status = Status::cannot_tell} : telling(set);
    };
    const Report report = diagnose(job_for(names), truth);
    check_claims(report, truth);
    if (name_of(report.verdict) == "inconclusive") continue;
    CHECK(minimal_set_of(report.findings.at(0)) == culprits);
    ++answered;
  }
  CHECK(answered >= 57);
}

TEST_CASE("a whole range of sizes that cannot tell does not hide a pair") {
  std::mt19937 random(1);
  const Strings names = opaque_names(300, random);
  const Behaviour telling = first_of({{all_of({names[50], names[200]}), "1"}});
  for (const std::size_t end : {180U, 300U}) {
    Job job = job_for(names);
    job.first_only = true;
    const Report report = solve(job, [&](const Strings& set) {
      return set.size() > 80 && set.size() < end ? Outcome{.status = Status::cannot_tell} : telling(set);
    });
    CHECK(minimal_set_of(report.findings.at(0)) == Strings{names[50], names[200]});
  }
}

TEST_CASE("a failure that is not monotonic gets only true claims") {
  for (unsigned seed = 0; seed < 80; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Strings names = opaque_names(40, random);
    const Strings picked = draw(names, 5, random);
    const Strings trouble(picked.begin(), picked.begin() + 1 + seed % 2);
    const Condition unless_cured = [&](const Strings& set) {
      return all_of(trouble)(set) && !all_of({picked[2]})(set);
    };
    const Behaviour truth =
        first_of({{unless_cured, "1"}, {all_of({picked[3], picked[4]}), seed % 3 == 0 ? "1" : "2"}});
    const Report report = diagnose(job_for(names), truth);
    check_claims(report, truth);
    CHECK(report.plan.has_value());
  }
}

TEST_CASE("a GPU that turns busy at any probe gets the blame, and no metric does") {
  std::mt19937 random(2);
  const Strings names = opaque_names(200, random);
  const Behaviour truth = first_of({{all_of({names[20], names[120]}), "1"}});
  const std::size_t needed = solve(job_for(names), truth).probes.size();
  for (std::size_t healthy = 1; healthy < needed; ++healthy) {
    for (const Outcome& broken : {failure(Category::busy, {"cupti-result", "26"}, ""),
                                  failure(Category::unknown, {"exit-status", "1"}, "")}) {
      CAPTURE(healthy);
      std::size_t probe = 0;
      const Report report = diagnose(
          job_for(names), [&](const Strings& set) { return ++probe > healthy ? broken : truth(set); });
      CHECK(name_of(report.verdict) == (broken.category == Category::busy ? "busy" : "inconclusive"));
      CHECK(minimal_set_of(report.findings.at(0)).empty());
      CHECK(report.probes.size() <= healthy + 16);
    }
  }
}

TEST_CASE("where every control fails, only a rule can name the cause") {
  std::mt19937 random(0);
  const Strings names = opaque_names(500, random);
  const Report unexplained = diagnose(job_for(names), first_of({{more_than(0), "1"}}));
  CHECK(name_of(unexplained.verdict) == "inconclusive");
  CHECK(unexplained.probes.size() == 88);
  const Report closed = diagnose(
      job_for(names), [](const Strings&) { return failure(Category::permission, {"counters-closed"}, ""); });
  CHECK(name_of(closed.verdict) == "permission");
  CHECK(!closed.plan);
}

}  // namespace
}  // namespace metric_bisect::planted
