// The last resort is our own trace, which needs no counters and no other profiler. It gives the kernels'
// times where the counters gave nothing, and a timeline where nsys or a framework's profiler gave none.
#pragma once

#include "diagnose/remedies.h"

namespace metric_bisect {

struct TraceRequest {
  const Job& job;
  const Target& target;
  const Profiler* profiler;  // null if it could not be opened
  const Tools& tools;
  Executor& executor;
};

// Adds the trace to the resolution's collection where the job wants it, and its command to the remedies where
// nothing else gives a timeline. The program is traced only if the diagnosis has not traced it already.
void add_own_trace(const TraceRequest& request, Resolution& resolution);

}  // namespace metric_bisect
