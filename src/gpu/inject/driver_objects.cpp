#include "gpu/inject/driver_objects.h"

#include <array>
#include <boost/core/demangle.hpp>
#include <cstring>
#include <string_view>

#include "gpu/cupti/devices.h"
#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

// Nothing past the last parameter.
std::optional<std::size_t> size_of_parameter(CUfunction function, std::size_t index) {
  std::size_t offset = 0;
  std::size_t size = 0;
  const bool exists = CUDA_TRY(cuFuncGetParamInfo, function, index, &offset, &size) == CUDA_SUCCESS ||
                      CUDA_TRY(cuKernelGetParamInfo, reinterpret_cast<CUkernel>(function), index, &offset,
                               &size) == CUDA_SUCCESS;
  return exists ? std::optional(size) : std::nullopt;
}

bool is_host_memory(CUdeviceptr address) {
  unsigned type = 0;
  unsigned is_managed = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 2> values{&type, &is_managed};
  return CUDA_TRY(cuPointerGetAttributes, static_cast<unsigned>(attributes.size()), attributes.data(),
                  values.data(), address) == CUDA_SUCCESS &&
         type == CU_MEMORYTYPE_HOST && is_managed == 0;
}

}  // namespace

std::optional<Place> place_of(CUstream stream, CUcontext current) {
  CUcontext context = nullptr;
  CUgreenCtx green = nullptr;
  CUresult result = CUDA_TRY(cuStreamGetCtx_v2, stream, &context, &green);
  if (result == kDriverLacksCall) result = CUDA_TRY(cuStreamGetCtx, stream, &context);
  if (result != CUDA_SUCCESS || context == nullptr) return std::nullopt;
  Place place{.context = context, .stream = stream};
  if (context != current || CUDA_TRY(cuCtxGetDevice, &place.device) != CUDA_SUCCESS)
    place.device = device_of(context);
  CUdevResource own{};
  int all = 0;
  if (green != nullptr &&
      CUDA_TRY(cuGreenCtxGetDevResource, green, &own, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS &&
      CUDA_TRY(cuDeviceGetAttribute, &all, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, place.device) ==
          CUDA_SUCCESS)
    place.sm_share = static_cast<double>(own.sm.smCount) / all;
  return place;
}

CUdevice device_of(CUcontext context) {
  const CurrentContext current(context);
  CUdevice device = 0;
  CUDA_CALL(cuCtxGetDevice, &device);
  return device;
}

CUcontext primary_context_of(CUdevice device) {
  unsigned flags = 0;
  int is_active = 0;
  CUcontext context = nullptr;
  if (CUDA_TRY(cuDevicePrimaryCtxGetState, device, &flags, &is_active) != CUDA_SUCCESS || is_active == 0)
    return nullptr;
  if (CUDA_TRY(cuDevicePrimaryCtxRetain, &context, device) != CUDA_SUCCESS) return nullptr;
  CUDA_TRY(cuDevicePrimaryCtxRelease, device);
  return context;
}

bool is_being_captured(CUstream stream) {
  auto status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_TRY(cuStreamIsCapturing, stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::optional<std::uint64_t> id_of(CUstream stream) {
  unsigned long long id = 0;
  return CUDA_TRY(cuStreamGetId, stream, &id) == CUDA_SUCCESS ? std::optional<std::uint64_t>(id)
                                                              : std::nullopt;
}

std::optional<int> attribute_of(CUfunction function, CUfunction_attribute which, CUdevice device) {
  int value = 0;
  const bool known =
      function != nullptr && (CUDA_TRY(cuFuncGetAttribute, &value, which, function) == CUDA_SUCCESS ||
                              CUDA_TRY(cuKernelGetAttribute, &value, which,
                                       reinterpret_cast<CUkernel>(function), device) == CUDA_SUCCESS);
  return known ? std::optional(value) : std::nullopt;
}

bool is_given_host_memory(CUfunction function, void** arguments) {
  if (function == nullptr || arguments == nullptr) return false;
  for (std::size_t index = 0; const auto size = size_of_parameter(function, index); ++index) {
    CUdeviceptr address = 0;
    if (*size != sizeof address || arguments[index] == nullptr) continue;
    std::memcpy(&address, arguments[index], sizeof address);
    if (is_host_memory(address)) return true;
  }
  return false;
}

std::string demangle(const char* symbol) {
  if (symbol == nullptr) return "(unnamed kernel)";
  // An extern "C" kernel named f would otherwise come out as the type float.
  return std::string_view(symbol).starts_with("_Z") ? boost::core::demangle(symbol) : symbol;
}

RelaxedCaptureMode::RelaxedCaptureMode() { CUDA_TRY(cuThreadExchangeStreamCaptureMode, &other_mode_); }

RelaxedCaptureMode::~RelaxedCaptureMode() { CUDA_TRY(cuThreadExchangeStreamCaptureMode, &other_mode_); }

Marker::Marker(const Place& place) : context_(place.context) {
  CUevent event = nullptr;
  {
    const CurrentContext current(place.context);
    CUDA_CALL(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  }
  event_.reset(event);
  CUDA_CALL(cuEventRecord, event, place.stream);
}

void Marker::Destroy::operator()(CUevent event) const { CUDA_TRY(cuEventDestroy, event); }

bool Marker::has_passed() const { return CUDA_TRY(cuEventQuery, event_.get()) != CUDA_ERROR_NOT_READY; }

void Marker::hold_back(CUstream stream) const { CUDA_CALL(cuStreamWaitEvent, stream, event_.get(), 0); }

}  // namespace metric_bisect::gpu
