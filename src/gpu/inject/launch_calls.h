// The driver calls that launch a kernel. The runtime API and every framework end in one of these.
#pragma once

#include <cuda.h>
#include <cupti.h>

#include <vector>

#include "model/launch_chooser.h"

namespace metric_bisect::gpu {

struct KernelLaunch {
  CUfunction function = nullptr;  // or a CUkernel, which the driver takes in its place
  Shape shape{};                  // with a block of zeros where the call does not say
  unsigned dynamic_shared_memory = 0;
  CUstream stream = nullptr;
};

const std::vector<CUpti_CallbackId>& launch_calls();
KernelLaunch launch_of(CUpti_CallbackId call, const void* parameters);

// A _ptsz call means the thread's own stream where it names none.
inline CUstream per_thread(CUstream stream) { return stream == nullptr ? CU_STREAM_PER_THREAD : stream; }

template <class Parameters>
const Parameters& as(const void* parameters) {
  return *static_cast<const Parameters*>(parameters);
}

}  // namespace metric_bisect::gpu
