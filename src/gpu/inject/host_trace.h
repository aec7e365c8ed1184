// The host's side of a timeline: when each watched driver call and each NVTX range began and ended. Where no
// timeline is wanted, nothing here reads a clock or keeps a record.
#pragma once

#include <cstdint>

#include "gpu/inject/at_exit.h"
#include "model/traced_work.h"

namespace metric_bisect::gpu {

// Call it once CUPTI is loaded. The ranges from before that are kept until then.
void start_host_trace();

bool times_the_host();

// For the entry of a call. `name` lasts as long as the process.
AtExit time_call(const char* name, std::uint32_t call);

// Returns the number by which the range is ended.
std::uint32_t time_range(const NvtxRange& range, HostRecord::Kind kind);
void end_timed_range(std::uint32_t number);

// Throws if it cannot write.
void flush_host_trace();

}  // namespace metric_bisect::gpu
