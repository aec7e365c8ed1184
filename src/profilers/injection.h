// Runs the user's program with the profiler core injected, or with nothing.
#pragma once

#include "profilers/worker.h"

namespace metric_bisect {

TrialResult run_alone(const Target& target, const Tools& tools, const Trial& trial);
// For the operations `collect` and `trace`.
TrialResult run_injected(const Target& target, const Tools& tools, const Trial& trial,
                         const std::string& cupti, const WorkerRequest& request);
// Adds the reply's launches to the table, whose columns are the metrics.
void add_launches(const WorkerReply& reply, const Strings& metrics, Table& table);

}  // namespace metric_bisect
