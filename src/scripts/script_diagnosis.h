// Record, then diagnose: a script runs once, and each of its profiler calls that failed is diagnosed
// afterwards.
#pragma once

#include "diagnose/diagnose.h"

namespace metric_bisect {

// For a job whose command names no profiler. If it calls none either, it is diagnosed as a program.
Diagnosis diagnose_script_or_program(const Job& job, const RuleBase& rules);

}  // namespace metric_bisect
