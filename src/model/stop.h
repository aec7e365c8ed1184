// Why an answer is partial.
#pragma once

#include <exception>

#include "model/message.h"

namespace metric_bisect {

enum class StopReason {
  interrupted,
  probe_budget,
  time_budget,
  launcher_failed,
  file_error,
  command_could_not_tell,
  proof_could_not_tell,
  no_minimal_set,
  contradictions,
  stray_failure,
  every_control_failed,
  machine_changed,
  stored,  // the detail is the sentence of a saved report
};

struct Stop {
  StopReason reason = StopReason::interrupted;
  Argument detail;

  // The probes so far are good, and more of them would finish the work.
  bool can_be_resumed() const {
    return reason == StopReason::interrupted || reason == StopReason::probe_budget ||
           reason == StopReason::time_budget || reason == StopReason::launcher_failed ||
           reason == StopReason::file_error;
  }
};

// Thrown where no more probes may run. Each phase catches it, and returns what it has proved along with the
// stop.
class Stopped : public std::exception {
 public:
  explicit Stopped(Stop why) : stop(std::move(why)) {}
  const char* what() const noexcept override { return "stopped"; }

  Stop stop;
};

}  // namespace metric_bisect
