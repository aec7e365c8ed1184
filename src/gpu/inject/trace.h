// The activity trace: when each kernel, copy and memset ran. It touches no counter, and changes no launch.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/inject/at_exit.h"
#include "model/traced_work.h"

namespace metric_bisect::gpu {

void start_trace(bool has_profiler);
// For each driver call that may put work on the GPU, before it does.
void note_traced_call(std::uint32_t call);
void note_profiler_call(ProfilerCall call);
// These count the kernels that the trace is due to have, from the entry of the call that launches them.
AtExit count_traced_launch();
AtExit count_traced_graph(std::uint32_t call, std::size_t kernels);
// For a graph whose nodes are launched one by one after all.
void forget_traced_graph(std::uint32_t call);

// Sends the records of the work that has ended.
void flush_finished_trace();
// The same, unless that would slow down a program that waits for the GPU very often.
void flush_trace_if_cheap();
// For the end of the process. Work that still runs after a short wait is sent with no time.
void flush_whole_trace();

}  // namespace metric_bisect::gpu
