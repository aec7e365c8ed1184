// A kernel's theoretical occupancy, from CUDA's own calculator.
#pragma once

#include <cuda.h>
#include <cuda_occupancy.h>

#include <vector>

#include "model/traced_work.h"

namespace metric_bisect::gpu {

struct DeviceLimits {
  cudaOccDeviceProp properties;
  double peak_bandwidth = 0;
};

// By device number. What the driver does not say is 0.
std::vector<DeviceLimits> limits_of_devices();

struct KernelNeeds {
  int threads = 0;  // in a block
  int registers = 0;
  int barriers = 1;
  std::size_t static_shared_memory = 0;
  std::size_t dynamic_shared_memory = 0;
  int cache_preference = CACHE_PREFER_NONE;
  int carve_out = SHAREDMEM_CARVEOUT_DEFAULT;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const KernelNeeds&) const = default;
};

// Leaves the occupancy out where the calculator does not know the device.
void add_occupancy(const DeviceLimits& device, const KernelNeeds& needs, TracedWork& kernel);

}  // namespace metric_bisect::gpu
