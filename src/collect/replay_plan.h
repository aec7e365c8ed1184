// Plans the replay of a group of metrics: the parts that application replay runs, and whether kernel replay
// is cheaper.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/strings.h"
#include "model/launches.h"
#include "model/message.h"
#include "model/selection.h"

namespace metric_bisect {

using PassCounter = std::function<int(const Strings&)>;

// Each part also counts instructions in one of its passes, since that count is the evidence that two runs
// made the same launch. Parts are of one pass where they can be, so that every run has the count. `counts`
// are those of kWorkMetric and kSassWorkMetric that the group can be configured with.
std::vector<Strings> replay_parts(const Strings& metrics, const Strings& counts,
                                  const PassCounter& passes_of);

struct Workload {
  std::size_t groups = 1;
  std::size_t passes = 1;  // of all the groups together
  std::size_t runs = 1;    // that application replay takes
  double first_run_seconds = 0;
  LaunchCounts first_run;
};

struct ReplayChoice {
  Replay replay = Replay::application;
  double kernel_seconds = 0;
  double application_seconds = 0;  // for the runs that are still to come
  Messages reasons;
};

// The choice is judged from the first run of application replay.
ReplayChoice choose_replay(const Workload& workload);

}  // namespace metric_bisect
