#pragma once

#include "gpu/inject/collector.h"

namespace metric_bisect::gpu {

// For the entry of cuGraphLaunch. `executable` is the call's own parameter, which is changed for the length
// of the call where the graph is run by node.
AtExit enter_graph_launch(ProcessCollector& collector, CUgraphExec& executable, CUstream stream,
                          const CUpti_CallbackData& call);

}  // namespace metric_bisect::gpu
