// The activity trace: when each kernel, copy and memset ran. It touches no counter, and changes no launch.
#pragma once

#include <cstdint>

#include "model/traced_work.h"

namespace metric_bisect::gpu {

void start_trace();
// For each driver call that may put work on the GPU, before it does.
void note_traced_call(std::uint32_t call, const TracedScope& scope);
// For each kernel that the driver has taken into a stream. That count shows whether records were lost.
void count_traced_launch();

// Sends the records of the work that has ended.
void flush_finished_trace();
// The same, unless that would slow down a program that waits for the GPU very often.
void flush_trace_if_cheap();
// For the end of the process. Work that still runs after a short wait is sent with no time.
void flush_whole_trace();

}  // namespace metric_bisect::gpu
