// A way to get the data, and what came of trying it.
#pragma once

#include <vector>

#include "model/message.h"
#include "model/outcome.h"

namespace metric_bisect {

// What was asked for, less what a run got.
struct Losses {
  Strings metrics;
  Strings kernels;
  Strings options;  // the user's, as typed. These change how the data is got, and not which.
  Messages others;
  std::uint64_t launches = 0;  // that have no row, as far as that is known. The fields above name them.
  Messages unchecked;          // why more may be missing

  bool lacks_data() const { return !metrics.empty() || !kernels.empty() || !others.empty(); }
  bool empty() const { return !lacks_data() && options.empty() && unchecked.empty(); }
};

struct Remedy {
  Messages changes;               // what it does otherwise than the user asked
  std::vector<Strings> commands;  // one for each run
  bool verified = false;          // probes ran just this, and got values
  std::vector<std::size_t> evidence;
  Losses losses;
  Messages additions;  // the options that its commands have for our sake
  Outcome outcome;     // of a remedy that failed
  // The profiler would not take its options, so it was not tried.
  bool refused = false;
};

}  // namespace metric_bisect
