#pragma once

#include <string>
#include <vector>

#include "gpu/protocol.h"
#include "model/launch_set.h"
#include "model/message.h"
#include "model/outcome.h"
#include "tables/table.h"

namespace metric_bisect {

// A file that a run has written in its own folder, and that the user's command wants in another place.
struct KeptFile {
  std::string path;
  std::string place;
  bool may_replace = false;
  std::shared_ptr<void> folder;  // which lasts as long as this
};

class Trace;

// All that one run of a profiler gave.
struct ProbeResult {
  Outcome outcome;
  double seconds = 0;
  double timeout = 0;  // the limit, if the run was ended for reaching it
  int program_runs = 1;
  bool program_ended_well = false;         // whatever became of the profiling
  std::optional<Outcome> fault_in_output;  // of a run that succeeded
  std::string failed_framework;            // the name of a framework whose own profiler failed in it
  Messages facts;                          // of the process, that bear on a failure
  std::size_t probe = 0;                   // its place in the log
  std::vector<KeptFile> files;
  Strings command;
  Messages notes;
  std::string last_kernel;             // the one being profiled when the run ended
  std::vector<KernelSummary> kernels;  // of a trace
  Table table;
  std::shared_ptr<const Trace> trace;  // of a trace that keeps its table
  Strings problems;  // rows and numbers that could not be read. Each follows the run's name.
  std::optional<LaunchCounts> launch_counts;
  std::shared_ptr<const LaunchList> launches;  // of a trace that a diagnosis runs
  // Of one pass among several: where each row's counters are.
  Strings counter_files;
  std::vector<CounterSource> sources;
};

}  // namespace metric_bisect
