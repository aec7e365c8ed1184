#include "gpu/inject/launch_calls.h"

namespace metric_bisect::gpu {
namespace {

template <class Launch>
KernelLaunch described(CUfunction function, const Launch& launch) {
  return {function,
          {launch.gridDimX, launch.gridDimY, launch.gridDimZ, launch.blockDimX, launch.blockDimY,
           launch.blockDimZ},
          launch.sharedMemBytes,
          launch.hStream};
}

template <class Call>
KernelLaunch plain(const void* parameters) {
  return described(as<Call>(parameters).f, as<Call>(parameters));
}

template <class Call>
KernelLaunch configured(const void* parameters) {
  return described(as<Call>(parameters).f, *as<Call>(parameters).config);
}

KernelLaunch on_thread_stream(KernelLaunch launch) {
  launch.stream = per_thread(launch.stream);
  return launch;
}

// The oldest calls keep the block's shape in the function, where it cannot be read back.
template <class Call>
KernelLaunch legacy(const Call& call) {
  return {call.f, {static_cast<unsigned>(call.grid_width), static_cast<unsigned>(call.grid_height), 1}};
}

}  // namespace

const std::vector<CUpti_CallbackId>& launch_calls() {
  static const auto* const calls =
      new std::vector<CUpti_CallbackId>{CUPTI_DRIVER_TRACE_CBID_cuLaunch,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchGrid,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchGridAsync,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernelMultiDevice};
  return *calls;
}

KernelLaunch launch_of(CUpti_CallbackId call, const void* parameters) {
  switch (call) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
      return plain<cuLaunchKernel_params>(parameters);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
      return on_thread_stream(plain<cuLaunchKernel_ptsz_params>(parameters));
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
      return configured<cuLaunchKernelEx_params>(parameters);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
      return on_thread_stream(configured<cuLaunchKernelEx_ptsz_params>(parameters));
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
      return plain<cuLaunchCooperativeKernel_params>(parameters);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
      return on_thread_stream(plain<cuLaunchCooperativeKernel_ptsz_params>(parameters));
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernelMultiDevice: {
      const auto& first = *as<cuLaunchCooperativeKernelMultiDevice_params>(parameters).launchParamsList;
      return described(first.function, first);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchGrid:
      return legacy(as<cuLaunchGrid_params>(parameters));
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchGridAsync: {
      KernelLaunch launch = legacy(as<cuLaunchGridAsync_params>(parameters));
      launch.stream = as<cuLaunchGridAsync_params>(parameters).hStream;
      return launch;
    }
    default:
      return {as<cuLaunch_params>(parameters).f, {1, 1, 1}};
  }
}

}  // namespace metric_bisect::gpu
