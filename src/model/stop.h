// Why an answer is partial.
#pragma once

#include <exception>

#include "base/enum_names.h"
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
  too_many_faults,
  call_not_reached,
  call_not_repeated,
  stored,  // an older report has only its sentence
};
constexpr auto kStopReasonNames =
    enum_names<StopReason>({{StopReason::interrupted, "interrupted"},
                            {StopReason::probe_budget, "probe-budget"},
                            {StopReason::time_budget, "time-budget"},
                            {StopReason::launcher_failed, "launcher-failed"},
                            {StopReason::file_error, "file-error"},
                            {StopReason::command_could_not_tell, "command-could-not-tell"},
                            {StopReason::proof_could_not_tell, "proof-could-not-tell"},
                            {StopReason::no_minimal_set, "no-minimal-set"},
                            {StopReason::contradictions, "contradictions"},
                            {StopReason::stray_failure, "stray-failure"},
                            {StopReason::every_control_failed, "every-control-failed"},
                            {StopReason::machine_changed, "machine-changed"},
                            {StopReason::too_many_faults, "too-many-faults"},
                            {StopReason::call_not_reached, "call-not-reached"},
                            {StopReason::call_not_repeated, "call-not-repeated"},
                            {StopReason::stored, "not-recorded"}});

struct Stop {
  StopReason reason = StopReason::interrupted;
  Argument detail;
  std::optional<Argument> saved_sentence;  // of a report that was read back

  // The probes so far are good, and more of them would finish the work.
  bool can_be_resumed() const {
    return reason == StopReason::interrupted || reason == StopReason::probe_budget ||
           reason == StopReason::time_budget || reason == StopReason::launcher_failed ||
           reason == StopReason::file_error;
  }
};

std::string to_text(const Stop& stop);
Stop redacted(Stop stop);

// Thrown where no more probes may run. Each phase catches it, and returns what it has proved along with the
// stop.
class Stopped : public std::exception {
 public:
  explicit Stopped(Stop why) : stop(std::move(why)) {}
  const char* what() const noexcept override { return "stopped"; }

  Stop stop;
};

}  // namespace metric_bisect
