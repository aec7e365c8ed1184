// The checks that are safe beside a running job.
#pragma once

#include <vector>

#include "probing/job.h"
#include "triage/services.h"

namespace metric_bisect {

// Their details are short enough to share one line. The last one says what could not be told.
std::vector<MachineCheck> passive_checks(const Job& job, const RuleBase& rules, const MachineFacts& facts);

}  // namespace metric_bisect
