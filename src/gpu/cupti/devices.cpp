#include "gpu/cupti/devices.h"

#include <cupti_pmsampling.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <utility>

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  CUDA_CALL(cuDeviceGetAttribute, &value, which, device);
  return value;
}

void require_support(CUdevice device, bool sampling) {
  auto call = PARAMETERS(CUpti_Profiler_DeviceSupported_Params, api);
  call.cuDevice = device;
  call.api = sampling ? CUPTI_PROFILER_PM_SAMPLING : CUPTI_PROFILER_RANGE_PROFILING;
  CUPTI_CALL(cuptiProfilerDeviceSupported, &call);
  if (call.isSupported == CUPTI_PROFILER_CONFIGURATION_SUPPORTED) return;

  const std::array<std::pair<CUpti_Profiler_Support_Level, const char*>, 6> aspects = {{
      {call.architecture, "architecture"},
      {call.sli, "SLI"},
      {call.vGpu, "vGPU"},
      {call.confidentialCompute, "confidential computing"},
      {call.cmp, "mining card"},
      {call.wsl, "WSL"},
  }};
  std::string reasons;
  for (const auto& [level, aspect] : aspects) {
    if (level == CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED)
      reasons.append(" ").append(aspect).append(" unsupported;");
    if (level == CUPTI_PROFILER_CONFIGURATION_DISABLED)
      reasons.append(" ").append(aspect).append(" profiling disabled;");
  }
  // Later versions also refuse some products of a supported chip, in a field that older headers lack.
  if (reasons.empty()) reasons = " this product is unsupported;";
  throw CallFailed("cuptiProfilerDeviceSupported refuses this GPU:" + reasons);
}

DeviceFacts describe(int index, bool sampling) {
  CUdevice device = 0;
  CUDA_CALL(cuDeviceGet, &device, index);
  std::array<char, 256> name{};
  CUDA_CALL(cuDeviceGetName, name.data(), static_cast<int>(name.size()) - 1, device);
  DeviceFacts facts{.name = name.data(),
                    .capability = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                                  attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)};
  try {
    initialize_profiler();
    require_support(device, sampling);
    facts.chip = chip_of(device);
  } catch (const CallFailed& error) {
    facts.refusal = error.what();
  }
  return facts;
}

// The first call gives the size, and the second fills the image.
template <class Parameters, class Query>
Bytes query_image(Parameters& call, Query query) {
  query();
  Bytes image(call.counterAvailabilityImageSize);
  call.pCounterAvailabilityImage = image.data();
  query();
  return image;
}

}  // namespace

PrimaryContext::PrimaryContext(int device) {
  CUDA_CALL(cuInit, 0);
  CUDA_CALL(cuDeviceGet, &device_, device);
  CUDA_CALL(cuDevicePrimaryCtxRetain, &context_, device_);
  CUDA_CALL(cuCtxSetCurrent, context_);
}

PrimaryContext::~PrimaryContext() { CUDA_TRY(cuDevicePrimaryCtxRelease, device_); }

CurrentContext::CurrentContext(CUcontext context) { CUDA_CALL(cuCtxPushCurrent, context); }

CurrentContext::~CurrentContext() {
  CUcontext popped = nullptr;
  CUDA_TRY(cuCtxPopCurrent, &popped);
}

std::string chip_of(CUdevice device) {
  auto call = PARAMETERS(CUpti_Device_GetChipName_Params, pChipName);
  call.deviceIndex = static_cast<std::size_t>(device);
  CUPTI_CALL(cuptiDeviceGetChipName, &call);
  return call.pChipName;
}

std::string uuid_of(CUdevice device) {
  CUuuid uuid{};
  CUDA_CALL(cuDeviceGetUuid_v2, &uuid, device);
  return boost::algorithm::hex_lower(std::string(uuid.bytes, sizeof uuid.bytes));
}

void initialize_profiler() {
  auto call = PARAMETERS(CUpti_Profiler_Initialize_Params, pPriv);
  CUPTI_CALL(cuptiProfilerInitialize, &call);
}

namespace {

Bytes read_availability(int device, bool sampling) {
  const PrimaryContext context(device);
  initialize_profiler();
  if (sampling) {
    auto call = PARAMETERS(CUpti_PmSampling_GetCounterAvailability_Params, pCounterAvailabilityImage);
    call.deviceIndex = static_cast<std::size_t>(device);
    return query_image(call, [&] { CUPTI_CALL(cuptiPmSamplingGetCounterAvailability, &call); });
  }
  // The layout from CUPTI 13.1, which leaves out device-level counters unless asked.
  struct Availability {
    std::size_t structSize;
    void* pPriv;
    CUcontext ctx;
    std::size_t counterAvailabilityImageSize;
    std::uint8_t* pCounterAvailabilityImage;
    bool allowDeviceLevelCounters;
  };
  auto call = cupti_api_version() >= 130100 ? PARAMETERS(Availability, allowDeviceLevelCounters)
                                            : PARAMETERS(Availability, pCounterAvailabilityImage);
  call.ctx = context.get();
  call.allowDeviceLevelCounters = true;
  auto* parameters = reinterpret_cast<CUpti_Profiler_GetCounterAvailability_Params*>(&call);
  return query_image(call, [&] { CUPTI_CALL(cuptiProfilerGetCounterAvailability, parameters); });
}

}  // namespace

void survey_devices(const WorkerRequest& request, WorkerReply& reply) {
  CUDA_CALL(cuDriverGetVersion, &reply.driver_cuda_version);
  CUDA_CALL(cuInit, 0);
  describe_libraries(reply);
  int count = 0;
  CUDA_CALL(cuDeviceGetCount, &count);
  for (int index = 0; index < count; ++index) reply.devices.push_back(describe(index, request.sampling));
  const int device = request.image_device.value_or(count);
  if (device >= count || !reply.devices[static_cast<std::size_t>(device)].refusal.empty()) return;
  try {
    boost::algorithm::hex_lower(read_availability(device, request.sampling), std::back_inserter(reply.image));
  } catch (const CallFailed&) {
    // The counters are closed or busy, and the first probe says so.
  }
}

}  // namespace metric_bisect::gpu
