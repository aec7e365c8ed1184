#pragma once

#include "model/triage.h"
#include "probing/job.h"

namespace metric_bisect {

// Checks the job's devices, or every visible one. It changes nothing.
Checkup check_machine(const Job& job, const RuleBase& rules);

}  // namespace metric_bisect
