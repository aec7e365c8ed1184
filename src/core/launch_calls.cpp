#include "core/launch_calls.h"

namespace metric_bisect::core {
namespace {

std::string triple(unsigned x, unsigned y, unsigned z) {
  return '(' + std::to_string(x) + ", " + std::to_string(y) + ", " + std::to_string(z) + ')';
}

template <class Launch>
LaunchShape shape(const Launch& launch, bool per_thread_stream) {
  CUstream stream = launch.hStream == nullptr && per_thread_stream ? CU_STREAM_PER_THREAD : launch.hStream;
  return {triple(launch.gridDimX, launch.gridDimY, launch.gridDimZ),
          triple(launch.blockDimX, launch.blockDimY, launch.blockDimZ), stream};
}

// The oldest calls keep the block's shape in the function, where it cannot be read back.
template <class Launch>
std::string legacy_grid(const Launch& launch) {
  return triple(static_cast<unsigned>(launch.grid_width), static_cast<unsigned>(launch.grid_height), 1);
}

template <class Parameters>
const Parameters& as(const void* parameters) {
  return *static_cast<const Parameters*>(parameters);
}

}  // namespace

std::vector<CUpti_CallbackId> launch_calls() {
  return {CUPTI_DRIVER_TRACE_CBID_cuLaunch,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchGrid,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchGridAsync,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernelMultiDevice,
          CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
          CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz};
}

bool is_graph_launch(CUpti_CallbackId call) {
  return call == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch || call == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz;
}

LaunchShape shape_of(CUpti_CallbackId call, const void* parameters) {
  switch (call) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
      return shape(as<cuLaunchKernel_params>(parameters), false);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
      return shape(as<cuLaunchKernel_ptsz_params>(parameters), true);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
      return shape(*as<cuLaunchKernelEx_params>(parameters).config, false);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
      return shape(*as<cuLaunchKernelEx_ptsz_params>(parameters).config, true);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
      return shape(as<cuLaunchCooperativeKernel_params>(parameters), false);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
      return shape(as<cuLaunchCooperativeKernel_ptsz_params>(parameters), true);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernelMultiDevice:
      return shape(*as<cuLaunchCooperativeKernelMultiDevice_params>(parameters).launchParamsList, false);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchGrid:
      return {.grid = legacy_grid(as<cuLaunchGrid_params>(parameters))};
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchGridAsync: {
      const auto& launch = as<cuLaunchGridAsync_params>(parameters);
      return {.grid = legacy_grid(launch), .stream = launch.hStream};
    }
    default:
      return {.grid = triple(1, 1, 1)};
  }
}

}  // namespace metric_bisect::core
