// All that is known of each driver call that the collector watches. The runtime API and every framework end
// in these calls.
#pragma once

#include <cupti.h>

#include <optional>
#include <string_view>

#include "gpu/inject/collector.h"
#include "gpu/inject/host_trace.h"

namespace metric_bisect::gpu {

// One call that the program is making.
struct DriverCall {
  ProcessCollector& collector;
  const CUpti_CallbackData& data;
  bool uses_thread_stream;  // a _ptsz call means the thread's own stream where it names none

  // CUPTI hands them over as constant, and the driver heeds a change.
  template <class Parameters>
  Parameters& parameters() const {
    return *static_cast<Parameters*>(const_cast<void*>(data.functionParams));
  }
  CUstream stream(CUstream named) const {
    return named == nullptr && uses_thread_stream ? CU_STREAM_PER_THREAD : named;
  }
};

struct WatchedCall {
  AtExit (*handler)(const DriverCall& call);
  bool uses_thread_stream;
  const char* name = nullptr;

  AtExit enter(ProcessCollector& collector, const CUpti_CallbackData& data) const {
    collector.call_begins(data.correlationId, data.context);
    if (!times_the_host()) return handler({collector, data, uses_thread_stream});
    // The call's time ends before our own work at its exit, which may wait for --kill.
    AtExit ours = handler({collector, data, uses_thread_stream});
    return AtExit::in_turn(time_call(name, data.correlationId), std::move(ours));
  }
};

// By CUPTI's name for it. Nothing for a call that is of no interest.
std::optional<WatchedCall> watched_call(std::string_view name);

}  // namespace metric_bisect::gpu
