// How long a probe may take before it counts as a hang.
#pragma once

#include <map>
#include <optional>

#include "profilers/profiler.h"

namespace metric_bisect {

// For a run that nothing has timed yet.
constexpr double kUntimedSeconds = 3600;

// A program with no profiler may wait this long, as for a download, before it is taken for a server.
constexpr double kQuietSeconds = 60;

class Timeouts {
 public:
  // A limit that the user chose holds for every probe.
  // With `may_queue`, nothing tells a quiet probe from one that has not started.
  Timeouts(std::optional<double> chosen, bool may_queue) : chosen_(chosen), may_queue_(may_queue) {}

  void learn_from_control(Stage stage, double seconds) { control_seconds_.emplace(stage, seconds); }
  void learn_from_success(const Probe& probe, double seconds, std::optional<int> replay_passes);
  void learn_from_trace(const ProbeResult& trace);
  // How long the probe may make no progress, or 0 for no limit.
  double patience_for(const Probe& probe, const Items& items) const;
  double limit_for(const Probe& probe, std::optional<std::uint64_t> traced_launches) const;

 private:
  std::size_t replay_passes_of(const Items& items) const;

  struct Pace {
    double seconds = 0;
    double kernel_seconds = 0;
    double launches = 0;
  };

  std::optional<double> chosen_;
  bool may_queue_;
  std::optional<Pace> pace_;
  std::map<std::string, int> known_replay_passes_;  // by the fingerprint of the names
  std::map<Stage, double> control_seconds_;
  std::map<Stage, double> slowest_success_;
};

}  // namespace metric_bisect
