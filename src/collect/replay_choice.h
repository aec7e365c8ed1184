// Which of kernel and application replay is cheaper, judged from the first run of application replay.
#pragma once

#include <cstdint>

#include "model/launches.h"
#include "model/message.h"
#include "model/selection.h"

namespace metric_bisect {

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

ReplayChoice choose_replay(const Workload& workload);

}  // namespace metric_bisect
