#include "model/finding.h"

namespace metric_bisect {

std::vector<Strings> minimal_sets_of(const Finding& finding) {
  if (const auto* alone = finding.as<FailsAlone>(); alone != nullptr && !alone->metrics.empty())
    return {{alone->metrics.front()}};
  const auto* limit = finding.as<CapacityLimit>();
  const Conflict* conflict = limit != nullptr ? &limit->example : finding.as<Conflict>();
  if (conflict == nullptr) return {};
  std::vector<Strings> sets = conflict->also;
  if (!conflict->minimal_set.empty()) sets.insert(sets.begin(), conflict->minimal_set);
  return sets;
}

Strings minimal_set_of(const Finding& finding) {
  const std::vector<Strings> sets = minimal_sets_of(finding);
  return sets.empty() ? Strings{} : sets.front();
}

Outcome outcome_of(const Finding& finding) {
  return failure(finding.category, finding.signature, finding.message);
}

}  // namespace metric_bisect
