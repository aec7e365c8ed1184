// How the main process talks to metric-bisect-guard, the small parent of every child that it starts.
//
//   metric-bisect-guard LIFELINE [NAME=VALUE...] -- PROGRAM ARGS...
//   metric-bisect-guard LIFELINE --janitor FOLDER
//
// LIFELINE is the number of an inherited socket. The guard writes the program's wait status to it, as an int.
// The guard then waits for the workers that the program left running, detached or not, and shuts its end.
// When the main process's end closes, as it does even on SIGKILL, the guard ends the program and everything
// that descends from it, or removes the folder.
#pragma once

namespace metric_bisect {

constexpr const char* kGuardProgram = "metric-bisect-guard";
constexpr const char* kJanitorFlag = "--janitor";

}  // namespace metric_bisect
