// Runs a command once, to its end and as it would run alone, and records the profiler calls that it makes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/stop.h"
#include "probing/job.h"
#include "process/runner.h"
#include "scripts/call.h"

namespace metric_bisect {

struct Recording {
  std::vector<RecordedCall> calls;  // those that passed by the shim come last
  Finished finished;
  std::optional<Stop> stop;
  std::string missing_profiler;           // one that the command looked for, and did not find
  std::shared_ptr<ScratchFolder> folder;  // which has the calls' input
  Strings restored_files;                 // in which the script had saved a path of the shim's

  bool calls_a_profiler() const { return !calls.empty() || !missing_profiler.empty(); }
};

// False for a compiled CUDA program, which is the thing to profile.
bool may_be_script(const Strings& command);
// Throws a UserError for a command that only hands the script to a queue or a container.
Recording record(const Job& job);
// The calls that the command makes while it is probed as a program, with no shim. `probe` gets a job that
// stops at the first.
std::vector<RecordedCall> calls_during(Job job, const std::function<void(const Job&)>& probe);

}  // namespace metric_bisect
