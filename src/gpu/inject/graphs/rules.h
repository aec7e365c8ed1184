// When launching a graph's nodes one by one, in a stream, is the same as launching the graph. These are lists
// of what is known to be safe, and whatever is not on them is launched untouched. Nothing here calls the
// driver.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gpu/inject/graphs/description.h"

namespace metric_bisect::gpu {

struct NodePlan {
  // The kernels, copies and memsets, in an order that the edges allow. Each has the attributes to launch
  // with.
  std::vector<NodeDescription> steps;
  bool has_branches = false;  // the edges allow other orders too
};

// Nothing if the graph has to be launched whole. The flags are those that it was instantiated with.
std::optional<NodePlan> plan_nodes(const GraphDescription& graph, unsigned long long flags);

// What may differ from one launch of a graph to the next.
struct LaunchConditions {
  CUcontext stream_context = nullptr;
  bool may_order_branches = true;
  std::function<FunctionSettings(CUfunction)> settings_of;
  std::function<bool(const std::string& kernel)> may_wait_for_another;
};
bool may_run_by_node(const NodePlan& plan, const LaunchConditions& conditions);

// Whether a node may fail to show that it was given this attribute.
bool may_not_read_back(const CUlaunchAttribute& attribute);

// What a graph's row needs, where it is measured whole.
struct GraphSummary {
  std::string name = "[graph]";
  std::vector<std::string> kernels;  // each once, and without those in the bodies of conditional nodes
  std::set<CUcontext> contexts;
  bool may_wait_for_host = true;
};
GraphSummary summarize(const GraphDescription& graph);

}  // namespace metric_bisect::gpu
