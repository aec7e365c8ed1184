// Turns a child's run into an outcome.
#pragma once

#include <string>
#include <vector>

#include "profilers/profiler.h"
#include "rules/classifier.h"

namespace metric_bisect {

struct Observation {
  Finished finished;
  std::vector<Match> matches;  // the root cause first
  bool interrupted = false;
  std::optional<Message> objection;  // of run_check.h, so nothing was run
};

// Throws Interrupted, unless the probe keeps its table.
Observation observe(const Tools& tools, const Command& command, const Probe& probe, Watch watch = {});
// The target's program, on the probe's device and with its input.
Command program_command(const Target& target, const Probe& probe);

// The signature is the best rule and its code, or else how the child ended.
Outcome failure_of(const Observation& observation);
Outcome failure_of_text(const RuleBase& rules, const std::string& text);
// A cause that a rule is sure of, among the lines of a run that went on to end well.
std::optional<Outcome> fault_in(const std::vector<Match>& matches);

// The framework whose own profiler these lines show to have failed, or null.
const Backend* failed_framework_in(const std::vector<Match>& matches);
// A result with the observation's time and command, that passes if the child succeeded.
ProbeResult result_of(const Observation& observation, const Command& command);
Message note_on_ended_workers();
// A run that exits cleanly still fails if it has no launch, or no value for a metric.
Outcome check_values(const Table& table, const Strings& metrics);

// The output of a query such as --version. Throws Blocked if it fails.
std::string query(const Tools& tools, const Command& command);

}  // namespace metric_bisect
