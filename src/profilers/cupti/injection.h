// Runs the user's program with the profiler core injected, or with nothing.
#pragma once

#include "gpu/protocol.h"
#include "profilers/profiler.h"

namespace metric_bisect {

ProbeResult run_alone(const Target& target, const Tools& tools, const Probe& probe);
ProbeResult run_traced(const Target& target, const Tools& tools, const Probe& probe,
                       const std::string& cupti);
// The request is for the operation `collect`, and is completed from the target and the probe.
ProbeResult run_injected(const Target& target, const Tools& tools, const Probe& probe,
                         const std::string& cupti, WorkerRequest request);

// Completes the start of a `metric-bisect collect` command with where and how the recipe runs the program.
Strings with_program_for_collect(Strings words, const Target& target, const Recipe& recipe);

}  // namespace metric_bisect
