// Application replay of our own: the program runs once for each pass, and no kernel is ever repeated.
//
// Each run gives the metrics whose counters are all in its pass, and saves its counters. The other metrics
// are worked out at the end from the counters of all the runs, launch by launch.
#pragma once

#include <vector>

#include "profilers/profiler.h"

namespace metric_bisect {

using RunProbe = std::function<ProbeResult(const Probe&)>;

class ApplicationReplay {
 public:
  // The probe's metrics take that many passes. `run` runs one of them with the profiler.
  ApplicationReplay(Profiler& profiler, RunProbe run, Scratch& scratch, Probe probe, int passes);

  // False once every pass has run, or one has failed.
  bool has_more() const;
  const ProbeResult& run_next(std::size_t slot);

  // A result for each run so far. Each metric is a column of one of them, and the last one's outcome is the
  // outcome of all.
  std::vector<ProbeResult> finish();

 private:
  void combine_into_last(const Strings& metrics);

  Profiler& profiler_;
  RunProbe run_;
  Probe probe_;
  int passes_;
  std::optional<ScratchFolder> counters_;
  std::vector<ProbeResult> runs_;
  std::vector<Column> unfilled_;  // the metrics that no run has given yet
};

}  // namespace metric_bisect
