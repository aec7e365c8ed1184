// Follows the program's NVTX ranges. NVTX loads this library through NVTX_INJECTION64_PATH, often before
// CUDA starts, so none of it uses CUPTI.
#pragma once

#include <cstdint>

#include "model/nvtx_filter.h"

namespace metric_bisect::gpu {

// Those that hold a launch which this thread makes now.
OpenRanges open_nvtx_ranges();
// It grows whenever any thread's ranges may have changed.
std::uint64_t nvtx_changes();

}  // namespace metric_bisect::gpu
