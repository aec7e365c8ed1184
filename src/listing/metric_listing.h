// What a target's metrics are, and what becomes of a list of them on another chip.
#pragma once

#include "model/metric_details.h"
#include "probing/job.h"

namespace metric_bisect {

// Each throws a UserError where the profiler cannot list. Without `with_details`, only the names are filled
// in.
std::vector<MetricDetails> list_metrics(const Job& job, const RuleBase& rules, bool with_details);
Strings list_known_chips(const Job& job, const RuleBase& rules);
// The job's target is the new chip. `old_chip` may be empty.
PortedList port_metrics(const Job& job, const std::string& old_chip, const RuleBase& rules);

}  // namespace metric_bisect
