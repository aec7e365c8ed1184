// The probes that come before any search. decision.h says what their results mean.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "diagnose/baseline.h"
#include "diagnose/inquiry.h"
#include "diagnose/metrics/decision.h"

namespace metric_bisect {

struct SingleTrial {
  std::string metric;
  Outcome outcome;
};

struct DeviceFailure {
  int device = 0;
  Outcome outcome;
};

struct Controls {
  Stage stage = Stage::program;  // the last that the search will reach
  ControlOutcomes outcomes;
  std::optional<Outcome> typed;
  bool fails_only_when_rerun = false;                 // the program, by itself
  std::map<Stage, std::vector<SingleTrial>> singles;  // only the last of a stage can have succeeded
  std::optional<DeviceFailure> other_device;

  // The metric that succeeded in that stage, if one did.
  Strings working_metric(Stage of) const;
};

Controls run_controls(const Inquiry& inquiry, Stage stage, const Baseline& baseline);

// Tells a program that replay breaks from metrics that make it die.
// The program died, hung or ran out of memory, as opposed to the profiler refusing.
bool program_broke(const Outcome& outcome);

// A program that survives one replay pass may not survive two. Gives the metrics that showed it, if unrelated
// sets of several passes all fail as `outcome` did.
std::optional<Strings> fails_whenever_replayed(const Inquiry& inquiry, const Outcome& outcome);

}  // namespace metric_bisect
