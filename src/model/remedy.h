// A way to get the data, and what came of trying it.
#pragma once

#include <vector>

#include "model/message.h"
#include "model/outcome.h"

namespace metric_bisect {

struct Remedy {
  Messages changes;               // what it does otherwise than the user asked
  std::vector<Strings> commands;  // one for each run
  bool verified = false;          // probes ran just this, and got values
  std::vector<std::size_t> evidence;
  Strings missing_metrics;
  Strings missing_kernels;
  Messages losses;  // what else it gives up
  Outcome outcome;  // of a remedy that failed
  // The profiler would not take its options, so it was not tried.
  bool refused = false;

  bool loses_nothing() const { return missing_metrics.empty() && missing_kernels.empty() && losses.empty(); }
};

}  // namespace metric_bisect
