// Runs the user's program with the profiler core injected, or with nothing.
#pragma once

#include "gpu/protocol.h"
#include "profilers/profiler.h"

namespace metric_bisect {

TrialResult run_alone(const Target& target, const Tools& tools, const Trial& trial);
TrialResult run_traced(const Target& target, const Tools& tools, const Trial& trial,
                       const std::string& cupti);
// The request is for the operation `collect`, and is completed from the target and the trial.
TrialResult run_injected(const Target& target, const Tools& tools, const Trial& trial,
                         const std::string& cupti, WorkerRequest request);

}  // namespace metric_bisect
