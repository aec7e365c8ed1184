// Tells the machine from the program from the metrics, given the results of the controls.
#pragma once

#include <optional>
#include <vector>

#include "model/outcome.h"

namespace metric_bisect {

struct ControlOutcomes {
  bool has_program = false;
  // The single metrics came from the profiler's own list, and so should work. Otherwise they are the user's.
  bool from_catalog = false;
  Outcome alone;  // the program with no profiler. Like the trace, it counts as a success if it was not run.
  Outcome trace;
  std::vector<Outcome> builtin;  // single metrics on the built-in kernel, where there is also a program
  std::vector<Outcome> singles;  // single metrics on the target itself
};

enum class Conclusion {
  search_the_metrics,
  machine_stops_program,
  program_fails_alone,
  profiling_breaks_program,
  trace_names_the_cause,
  a_control_names_the_cause,
  machine_fails_all,
  cannot_tell_apart,
};

Conclusion decide(const ControlOutcomes& outcomes);

}  // namespace metric_bisect
