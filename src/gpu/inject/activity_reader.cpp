#include "gpu/inject/activity_reader.h"

#include <string_view>

#include "gpu/inject/driver_objects.h"
#include "gpu/inject/kernel_code.h"

namespace metric_bisect::gpu {
namespace {

// A CUDA array is in the device's memory, so a copy to one is named as a copy to the device.
const char* name_of_copy(std::uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return "[copy host to device]";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return "[copy device to host]";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
      return "[copy within device]";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return "[copy between devices]";
    default:
      return "[copy]";
  }
}

// The driver runs some of a graph's copies and memsets as kernels, with names such as memcpy32_post.
bool is_drivers_own(const CUpti_ActivityKernel9& kernel, std::string_view verb) {
  if (kernel.graphNodeId == 0 || kernel.name == nullptr) return false;
  const std::string_view name = kernel.name;
  return name.starts_with(verb) && name.find_first_of("0123456789") == verb.size();
}

template <class Activity>
TraceRecord record_of(const Activity& activity, std::uint32_t work) {
  return {.start = activity.start,
          .end = activity.end,
          .call = activity.correlationId,
          .work = work,
          .stream = activity.streamId,
          .graph_node = activity.graphNodeId};
}

}  // namespace

// Later versions of each record only add fields.
std::optional<TraceRecord> ActivityReader::read(const CUpti_Activity& activity) {
  switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(activity);
      if (has_profiler_ && kernel.name != nullptr && std::string_view(kernel.name) == "WaitNs")
        return std::nullopt;
      if (is_drivers_own(kernel, "memcpy")) return read_transfer(kernel, WorkKind::copy, name_of_copy(0));
      if (is_drivers_own(kernel, "memset")) return read_transfer(kernel, WorkKind::memset, "[memset]");
      return read_kernel(kernel);
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto& copy = reinterpret_cast<const CUpti_ActivityMemcpy5&>(activity);
      return read_transfer(copy, WorkKind::copy, name_of_copy(copy.copyKind));
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return read_transfer(reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(activity), WorkKind::copy,
                           name_of_copy(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return read_transfer(reinterpret_cast<const CUpti_ActivityMemset4&>(activity), WorkKind::memset,
                           "[memset]");
    default:
      return std::nullopt;
  }
}

TraceRecord ActivityReader::read_kernel(const CUpti_ActivityKernel9& kernel) {
  const auto size = [](std::int32_t value) { return static_cast<unsigned>(value); };
  const Shape shape{size(kernel.gridX),  size(kernel.gridY),  size(kernel.gridZ),
                    size(kernel.blockX), size(kernel.blockY), size(kernel.blockZ)};
  KernelNeeds needs{.threads = kernel.blockX * kernel.blockY * kernel.blockZ,
                    .registers = kernel.registersPerThread,
                    .static_shared_memory = size(kernel.staticSharedMemory),
                    .dynamic_shared_memory = size(kernel.dynamicSharedMemory),
                    .cache_preference = kernel.cacheConfig.config.requested};
  if (kernel.isSharedMemoryCarveoutRequested != 0) needs.carve_out = kernel.sharedMemoryCarveoutRequested;

  const std::string_view symbol = kernel.name == nullptr ? "" : kernel.name;
  auto variants = places_.find(symbol);
  if (variants == places_.end()) variants = places_.try_emplace(std::string(symbol)).first;
  const auto [place, is_new] = variants->second.try_emplace({kernel.deviceId, shape, needs});
  if (is_new) {
    const KernelCode code = code_of(symbol);
    needs.barriers = code.barriers;
    TracedWork work{.name = demangle(kernel.name),
                    .device = static_cast<int>(kernel.deviceId),
                    .shape = shape,
                    .registers = needs.registers,
                    .shared_memory = needs.static_shared_memory + needs.dynamic_shared_memory,
                    .launches_kernels = code.launches_kernels};
    if (const std::size_t device = kernel.deviceId; device < devices_.size()) {
      work.peak_bandwidth = devices_[device].peak_bandwidth;
      add_occupancy(devices_[device], needs, work);
    }
    place->second = add(std::move(work));
  }
  return record_of(kernel, place->second);
}

template <class Transfer>
TraceRecord ActivityReader::read_transfer(const Transfer& transfer, WorkKind kind, const char* name) {
  const std::uint32_t device = transfer.deviceId;
  const auto [place, is_new] = places_[name].try_emplace({device, {}, {}});
  if (is_new) place->second = add({.kind = kind, .name = name, .device = static_cast<int>(device)});
  TraceRecord record = record_of(transfer, place->second);
  if constexpr (requires { transfer.bytes; }) record.bytes = transfer.bytes;
  return record;
}

std::uint32_t ActivityReader::add(TracedWork work) {
  kinds_.push_back(work.kind);
  new_works_.push_back(std::move(work));
  return static_cast<std::uint32_t>(kinds_.size() - 1);
}

}  // namespace metric_bisect::gpu
