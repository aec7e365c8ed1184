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

}  // namespace metric_bisect
