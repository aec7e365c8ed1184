// All that is known of each driver call that the collector watches. The runtime API and every framework end
// in these calls.
#pragma once

#include <cupti.h>

#include <optional>
#include <string_view>

#include "gpu/inject/collector.h"

namespace metric_bisect::gpu {

// One call that the program is making.
struct DriverCall {
  Collector& collector;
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

  AtExit enter(Collector& collector, const CUpti_CallbackData& data) const {
    collector.call_begins(data.correlationId, data.context);
    return handler({collector, data, uses_thread_stream});
  }
};

// By CUPTI's name for it. Nothing for a call that is of no interest.
std::optional<WatchedCall> watched_call(std::string_view name);

}  // namespace metric_bisect::gpu
