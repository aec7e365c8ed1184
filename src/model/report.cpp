#include "model/report.h"

namespace metric_bisect {

Strings metrics_of(const ProbeRecord& probe, const Report& report) {
  Strings names = names_of(probe.set.expand(), report.metrics);
  append(names, probe.others);
  return names;
}

std::vector<Strings> groups_for_ncu(const Plan& plan) {
  std::vector<Strings> groups;
  for (const PlanGroup& group : plan.groups) groups.push_back(group.metrics);
  if (!groups.empty()) append(groups.front(), plan.only_for_ncu);
  return groups;
}

Verdict verdict_of_all(const std::vector<Report>& reports) {
  Verdict verdict;
  for (const Report& report : reports) {
    if (verdict.is_ok() || report.verdict.is_inconclusive()) verdict = report.verdict;
  }
  return verdict;
}

}  // namespace metric_bisect
