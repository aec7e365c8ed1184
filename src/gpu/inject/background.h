// A thread of the collector's own, for what must happen while the program makes no CUDA call.
#pragma once

#include <functional>

namespace metric_bisect::gpu {

// Calls `work` many times a second, until the process ends.
void start_background_thread(std::function<void()> work);

}  // namespace metric_bisect::gpu
