// A trace as a timeline, in Chrome's format as Kineto writes it. docs/collecting.md describes it.
#pragma once

#include "base/files.h"
#include "tables/trace.h"

namespace metric_bisect {

// The writer's memory does not grow with the launches. `problems` say what the trace lacks.
void write_timeline(const Trace& trace, const Strings& problems, const ByteSink& sink);

}  // namespace metric_bisect
