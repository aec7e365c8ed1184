#include "model/report.h"

namespace metric_bisect {

Outcome outcome_of(const Finding& finding) {
  return failure(finding.category, finding.signature, finding.message);
}

Strings metrics_of(const ProbeRecord& probe, const Report& report) {
  Strings names = names_of(probe.set, report.metrics);
  append(names, probe.others);
  return names;
}

}  // namespace metric_bisect
