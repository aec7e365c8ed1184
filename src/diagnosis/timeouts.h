// How long a probe may take before it counts as a hang.
#pragma once

#include <map>
#include <optional>

#include "profilers/profiler.h"

namespace metric_bisect {

// For a run that nothing has timed yet.
constexpr double kUntimedSeconds = 3600;

class Timeouts {
 public:
  // A limit that the user chose holds for every probe.
  explicit Timeouts(std::optional<double> chosen) : chosen_(chosen) {}

  void learn_from_control(Stage stage, double seconds) { control_seconds_.emplace(stage, seconds); }
  void learn_from_success(const Trial& trial, double seconds, std::optional<int> replay_passes);
  double limit_for(const Trial& trial, std::optional<std::uint64_t> traced_launches) const;

 private:
  std::size_t replay_passes_of(const Items& items) const;

  std::optional<double> chosen_;
  std::map<std::string, int> known_replay_passes_;  // by the fingerprint of the names
  std::map<Stage, double> control_seconds_;
  std::map<Stage, double> slowest_success_;
};

}  // namespace metric_bisect
