#pragma once

#include <string>
#include <vector>

#include "model/outcome.h"
#include "model/worker_messages.h"
#include "tables/table.h"

namespace metric_bisect {

// All that one run of a profiler gave.
struct TrialResult {
  Outcome outcome;
  double seconds = 0;
  Strings command;
  Strings notes;
  std::string last_kernel;             // the one being profiled when the run ended
  std::vector<KernelSummary> kernels;  // of a trace
  Table table;
};

}  // namespace metric_bisect
