#include "unit/claims.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "diagnosis/prober.h"

namespace metric_bisect::planted {
namespace {

bool was_probed(const Report& report, const std::vector<std::size_t>& evidence, const Strings& set,
                Status status) {
  return set.empty() || std::any_of(evidence.begin(), evidence.end(), [&](std::size_t id) {
           return report.probes.at(id).outcome.status == status &&
                  metrics_of(report.probes[id], report) == set;
         });
}

void check_finding(const Report& report, const Finding& finding, const Behaviour& truth) {
  std::vector<Strings> sets = finding.also;
  if (!finding.minimal_set.empty()) sets.push_back(finding.minimal_set);
  for (const auto& metric : finding.metrics) sets.push_back({metric});
  for (const Strings& set : sets) {
    CHECK(within_pass_limit(truth(set), report.max_passes).shows(finding.signature));
    CHECK(was_probed(report, finding.evidence, set, Status::fail));
    for (const auto& member : set) {
      Strings rest = set;
      std::erase(rest, member);
      CHECK((rest.empty() || truth(rest).passed_within(report.max_passes)));
      CHECK(was_probed(report, finding.evidence, rest, Status::pass));
    }
  }
}

void check_plan(const Report& report, const Plan& plan, const Behaviour& truth) {
  Strings placed;
  for (const PlanGroup& group : plan.groups) {
    CHECK(truth(group.metrics).passed_within(report.max_passes));
    CHECK(was_probed(report, group.evidence, group.metrics, Status::pass));
    append(placed, group.metrics);
  }
  for (const Exclusion& excluded : plan.excluded) {
    CHECK(truth({excluded.metric}).passed_within(report.max_passes) == (excluded.reason == "keep-together"));
    placed.push_back(excluded.metric);
  }
  CHECK(sorted(placed) == report.metrics);
  CHECK(plan.lower_bound <= plan.groups.size());
}

}  // namespace

void check_claims(const Report& report, const Behaviour& truth) {
  for (const Finding& finding : report.findings) check_finding(report, finding, truth);
  if (report.plan) check_plan(report, *report.plan, truth);
}

Report solve(const Job& job, const Behaviour& truth) {
  Report report = diagnose(job, truth);
  REQUIRE(report.unfinished == "");
  REQUIRE(report.plan.has_value() != job.first_only);
  check_claims(report, truth);
  return report;
}

Strings sorted(Strings names) {
  std::sort(names.begin(), names.end());
  return names;
}

Strings codes_of(const Report& report) {
  Strings codes;
  for (const Finding& finding : report.findings) codes.push_back(finding.signature.code);
  return sorted(codes);
}

Plan plan_in(const Report& report) { return report.plan.value_or(Plan{}); }

}  // namespace metric_bisect::planted
