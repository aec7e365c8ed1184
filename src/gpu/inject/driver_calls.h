// Subscribes to the program's driver calls, and passes each on to the process's collector.
#pragma once

#include "gpu/protocol.h"

namespace metric_bisect::gpu {

void watch_driver_calls(const WorkerRequest& request);
// Makes the last rows go out at exit. Exit handlers run last first, so this is called again once CUPTI has
// registered its own.
void finish_before_exit();

}  // namespace metric_bisect::gpu
