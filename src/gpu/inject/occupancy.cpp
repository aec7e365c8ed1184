#include "gpu/inject/occupancy.h"

#include <array>
#include <utility>

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

constexpr std::array<std::pair<unsigned, const char*>, 5> kLimiters{
    {{OCC_LIMIT_REGISTERS, "registers"},
     {OCC_LIMIT_SHARED_MEMORY, "shared-memory"},
     {OCC_LIMIT_WARPS, "warps"},
     {OCC_LIMIT_BLOCKS, "blocks"},
     {OCC_LIMIT_BARRIERS, "barriers"}}};

DeviceLimits limits_of(CUdevice device) {
  const auto number = [&](CUdevice_attribute attribute) {
    int value = 0;
    CUDA_TRY(cuDeviceGetAttribute, &value, attribute, device);
    return value;
  };
  const auto bytes = [&](CUdevice_attribute attribute) {
    return static_cast<std::size_t>(number(attribute));
  };
  DeviceLimits limits;
  cudaOccDeviceProp& properties = limits.properties;
  properties.computeMajor = number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  properties.computeMinor = number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  properties.maxThreadsPerBlock = number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  properties.maxThreadsPerMultiprocessor = number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  properties.regsPerBlock = number(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  properties.regsPerMultiprocessor = number(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  properties.warpSize = number(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  properties.numSms = number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  properties.sharedMemPerBlock = bytes(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  properties.sharedMemPerMultiprocessor = bytes(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  properties.sharedMemPerBlockOptin = bytes(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  properties.reservedSharedMemPerBlock = bytes(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  // The clock is in kilohertz, the bus is in bits, and data moves on both edges of the clock.
  limits.peak_bandwidth = 2e3 * number(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                          number(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  return limits;
}

}  // namespace

std::vector<DeviceLimits> limits_of_devices() {
  int count = 0;
  CUDA_TRY(cuDeviceGetCount, &count);
  std::vector<DeviceLimits> devices;
  for (CUdevice device = 0; device < count; ++device) devices.push_back(limits_of(device));
  return devices;
}

void add_occupancy(const DeviceLimits& device, const KernelNeeds& needs, TracedWork& kernel) {
  const cudaOccDeviceProp& properties = device.properties;
  // The kernel has run, so its function allowed what it asked for.
  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = INT_MAX;
  function.numRegs = needs.registers;
  function.sharedSizeBytes = needs.static_shared_memory;
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = needs.dynamic_shared_memory;
  function.numBlockBarriers = needs.barriers;
  cudaOccDeviceState state;
  state.cacheConfig = static_cast<cudaOccCacheConfig>(needs.cache_preference);
  state.carveoutConfig = needs.carve_out;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &function, &state, needs.threads,
                                              needs.dynamic_shared_memory) != CUDA_OCC_SUCCESS ||
      result.activeBlocksPerMultiprocessor == 0)
    return;

  const int warps_in_block = (needs.threads + properties.warpSize - 1) / properties.warpSize;
  kernel.occupancy = 100.0 * result.activeBlocksPerMultiprocessor * warps_in_block * properties.warpSize /
                     properties.maxThreadsPerMultiprocessor;
  for (const auto& [factor, name] : kLimiters) {
    if ((result.limitingFactors & factor) != 0)
      kernel.occupancy_limiter.append(kernel.occupancy_limiter.empty() ? "" : " ").append(name);
  }
}

}  // namespace metric_bisect::gpu
