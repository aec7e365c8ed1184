// Each kernel's calls and time, from CUPTI's activity records. It touches no counter.
#pragma once

namespace metric_bisect::gpu {

void start_trace();
// Sends the records of the kernels that have ended.
void flush_finished_trace();
// For the end of the process. A kernel that is still running is sent with no time.
void flush_whole_trace();

}  // namespace metric_bisect::gpu
