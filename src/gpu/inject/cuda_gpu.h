#pragma once

#include <atomic>
#include <memory>

#include "gpu/inject/gpu.h"
#include "gpu/inject/pending_work.h"

namespace metric_bisect::gpu {

// `captures` counts the process's streams that are being captured. The arguments outlive the result.
std::unique_ptr<Gpu> open_cuda_gpu(const WorkerRequest& request, CUdevice device, PendingWork& pending,
                                   const std::atomic<int>& captures);

}  // namespace metric_bisect::gpu
