#pragma once

#include <cuda.h>

#include <memory>
#include <optional>
#include <vector>

#include "core/host.h"

namespace metric_bisect::core {

using Values = std::vector<std::optional<double>>;

// Holds the GPU's counters for one launch, from construction to destruction, so that a program's other
// processes can take their turn.
class Measurement {
 public:
  virtual ~Measurement() = default;
  // Call after the launch. One value for each of the host's metrics, absent where there is none.
  virtual Values finish() = 0;
};

// Each takes a host that is already configured.
std::unique_ptr<Measurement> start_range_profiler(Host& host, CUcontext context);
std::unique_ptr<Measurement> start_pm_sampler(Host& host, CUdevice device);

}  // namespace metric_bisect::core
