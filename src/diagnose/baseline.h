// The *baseline* is what the program does with no counters: whether it works, whether it ends, and what it
// launches.
#pragma once

#include <cstdint>
#include <optional>

#include "diagnose/inquiry.h"
#include "profilers/edit.h"

namespace metric_bisect {

struct Baseline {
  // Each counts as a success if it was not run, or if the program only failed to end.
  Outcome alone;
  Outcome trace;
  double seconds_alone = 0;
  bool fails_only_when_rerun = false;
  ProgramFacts facts;  // its kernels come slowest first
  std::uint64_t launches = 0;
  // How many launches of each kernel and shape a probe of metrics needs, where that is far fewer than all.
  std::optional<std::int64_t> sample;
  // How the run was ended, if the program did not end by itself and nobody had asked to cut it short.
  std::optional<Message> no_end;
  // The run of the trace, where it has its records and was not ended for the user's count of launches.
  std::optional<ProbeResult> traced;

  bool launches_nothing() const { return traced && traced->outcome.succeeded() && launches == 0; }
};

struct BaselineRequest {
  bool has_ended_well = false;  // in an earlier probe
  // The user's command ends the program, so a trace of this many launches is enough.
  std::optional<std::int64_t> enough_launches;
  Strings environment;
};

// One trace is enough where the program works.
Baseline run_baseline(const Inquiry& inquiry, const BaselineRequest& request);

// A finding if the program reads its standard input, and was given none.
std::optional<Finding> find_missing_input(const Inquiry& inquiry);

}  // namespace metric_bisect
