#include "model/report.h"

namespace metric_bisect {

Strings metrics_of(const ProbeRecord& probe, const Report& report) {
  Strings names = names_of(probe.set.expand(), report.metrics);
  append(names, probe.others);
  return names;
}

}  // namespace metric_bisect
