#include "unit/claims.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "probing/executor.h"

namespace metric_bisect::planted {
namespace {

bool was_probed(const Report& report, const std::vector<std::size_t>& evidence, const Strings& set,
                Status status) {
  return set.empty() || std::any_of(evidence.begin(), evidence.end(), [&](std::size_t id) {
           return report.probes.at(id).outcome.status == status &&
                  metrics_of(report.probes[id], report) == set;
         });
}

// "Every set tried of N passed, and every one of N + 1 failed", and "it failed in N of M runs".
void check_counts(const Report& report, const Finding& finding) {
  const auto* limit = finding.as<CapacityLimit>();
  const Strings minimal_set = minimal_set_of(finding);
  RunCount own;
  for (const ProbeRecord& probe : report.probes) {
    if (limit != nullptr && probe.set.size() == limit->capacity) CHECK(probe.outcome.succeeded());
    if (limit != nullptr && probe.set.size() > limit->capacity) CHECK(!probe.outcome.succeeded());
    if (probe.set.size() != minimal_set.size() || metrics_of(probe, report) != minimal_set) continue;
    ++own.runs;
    if (probe.outcome.failed()) ++own.failures;
  }
  if (minimal_set.empty()) return;
  CHECK(finding.own_runs.runs == own.runs);
  CHECK(finding.own_runs.failures == own.failures);
}

// "ok: these metrics can be collected in one run" needs a probe of them all, and no probe of them that
// failed.
void check_verdict(const Report& report) {
  CHECK(report.verdict.is_inconclusive() == report.stop.has_value());
  if (!report.verdict.is_ok()) return;
  CHECK(report.findings.empty());
  for (const ProbeRecord& probe : report.probes) {
    CHECK((!probe.outcome.failed() || (report.plan && probe.outcome.shows({kTooManyPasses}))));
  }
  const auto has_all = [&](const ProbeRecord& probe) {
    return probe.outcome.succeeded() && probe.set.size() == report.metrics.size();
  };
  CHECK((report.plan || std::any_of(report.probes.begin(), report.probes.end(), has_all)));
}

void check_finding(const Report& report, const Finding& finding, const Behaviour& truth) {
  check_counts(report, finding);
  if (const auto* untold = finding.as<CannotTell>()) {
    for (const auto& metric : untold->metrics)
      CHECK(was_probed(report, finding.evidence, {metric}, Status::cannot_tell));
  }
  std::vector<Strings> sets = minimal_sets_of(finding);
  if (const auto* alone = finding.as<FailsAlone>()) {
    for (const auto& metric : alone->metrics) sets.push_back({metric});
  }
  for (const Strings& set : sets) {
    CHECK(within_pass_limit(truth(set), report.max_passes).shows(finding.signature));
    CHECK(was_probed(report, finding.evidence, set, Status::failure));
    for (const auto& member : set) {
      Strings rest = set;
      std::erase(rest, member);
      CHECK((rest.empty() || truth(rest).succeeded_within(report.max_passes)));
      CHECK(was_probed(report, finding.evidence, rest, Status::success));
    }
  }
}

void check_plan(const Report& report, const Plan& plan, const Behaviour& truth) {
  Strings placed;
  for (const PlanGroup& group : plan.groups) {
    CHECK(truth(group.metrics).succeeded_within(report.max_passes));
    CHECK(was_probed(report, group.evidence, group.metrics, Status::success));
    append(placed, group.metrics);
  }
  for (const Exclusion& excluded : plan.excluded) {
    CHECK(truth({excluded.metric}).succeeded_within(report.max_passes) ==
          (excluded.reason == ExclusionReason::keep_together));
    placed.push_back(excluded.metric);
  }
  CHECK(sorted(placed) == report.metrics);
  CHECK(plan.lower_bound <= plan.groups.size());
}

}  // namespace

void check_claims(const Report& report, const Behaviour& truth) {
  for (const Finding& finding : report.findings) check_finding(report, finding, truth);
  check_verdict(report);
  if (report.plan) check_plan(report, *report.plan, truth);
}

Report solve(const Job& job, const Behaviour& truth) {
  Report report = diagnose(job, truth);
  REQUIRE(!report.stop);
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
