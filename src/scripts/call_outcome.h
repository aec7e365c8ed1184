// What a recorded call shows, with no further run of the user's program.
#pragma once

#include <string>

#include "model/outcome.h"
#include "model/report.h"
#include "probing/job.h"
#include "rules/rule_base.h"
#include "scripts/call.h"

namespace metric_bisect {

// For a call that has ended. It may ask the profiler for its list of metrics.
Outcome outcome_of_call(const RecordedCall& call, const Job& job, const RuleBase& rules);

// Whether the diagnosis of a call has met the failure that the call had in the script.
bool repeats(const Report& diagnosis, const Outcome& failure, const std::string& output,
             const RuleBase& rules);

// nsys ends well and says nothing when it has seen no kernel. Only a diagnosis tells whether there was one.
bool has_left_empty_report(const RecordedCall& call, const Job& job, const RuleBase& rules);

}  // namespace metric_bisect
