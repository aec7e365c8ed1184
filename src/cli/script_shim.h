// This program under a profiler's name, first on the PATH of the user's script. It diagnoses the script's
// command in its place, and so with the script's variables, folder, input and allocation.
#pragma once

#include "base/strings.h"

namespace metric_bisect {

// The folder in which the two sides meet.
constexpr const char* kShimVariable = "METRIC_BISECT_SHIM";
// The files in it.
namespace shim_file {
constexpr const char* kLinks = "bin";
constexpr const char* kOptions = "options";      // for diagnose, each ended by a zero byte
constexpr const char* kStartUp = "start-up.sh";  // which bash reads, and which keeps the links first on PATH
constexpr const char* kReport = "report.json";   // of the latest call
constexpr const char* kErrors = "errors";        // its standard error
constexpr const char* kStatus = "status";        // its exit status
constexpr const char* kFolder = "folder";        // its working folder
constexpr const char* kDone = "done";            // the script is to be ended
}  // namespace shim_file

// The profilers, and the launchers that may stand in front of them.
Strings shim_names();
bool is_run_as_shim(const Strings& words);
// Returns the exit status, unless it becomes the real program.
int run_shim(const Strings& words);

}  // namespace metric_bisect
