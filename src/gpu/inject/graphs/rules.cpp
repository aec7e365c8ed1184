#include "gpu/inject/graphs/rules.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>

namespace metric_bisect::gpu {
namespace {

// A stream refuses a copy with a longer row, and a graph does not.
constexpr std::size_t kLargestPitch = std::numeric_limits<std::int32_t>::max();
// Freeing on launch concerns only allocation nodes, which are not on the list.
constexpr unsigned long long kSafeFlags = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                                          CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD |
                                          CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
// These are given by number, since older headers lack their names.
constexpr int kPreferredClusterDimension = 11;
constexpr int kNvlinkScheduling = 16;

bool is_zero(const CUlaunchAttribute& attribute) {
  return std::all_of(std::begin(attribute.value.pad), std::end(attribute.value.pad),
                     [](char byte) { return byte == 0; });
}

enum class Treatment { pass_on, drop, refuse };

Treatment treatment_of(const CUlaunchAttribute& attribute, unsigned long long flags) {
  switch (static_cast<int>(attribute.id)) {
    // A launch that lacks these would take its stream's, which a node does not.
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
      return Treatment::pass_on;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
      return (flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) != 0 ? Treatment::pass_on
                                                                          : Treatment::drop;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case kPreferredClusterDimension:
    case kNvlinkScheduling:
      return is_zero(attribute) ? Treatment::drop : Treatment::pass_on;
    default:
      // Among these is the one that lets a kernel change the node.
      return is_zero(attribute) ? Treatment::drop : Treatment::refuse;
  }
}

bool choose_attributes(NodeDescription& kernel, unsigned long long flags) {
  std::vector<CUlaunchAttribute> chosen;
  std::set<int> unsure = kernel.unsure_attributes;
  for (const CUlaunchAttribute& attribute : kernel.attributes) {
    const Treatment treatment = treatment_of(attribute, flags);
    if (treatment == Treatment::refuse) return false;
    if (treatment == Treatment::pass_on) chosen.push_back(attribute);
    // A carve-out of zero reads the same as none.
    if (attribute.id != CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT || !is_zero(attribute))
      unsure.erase(attribute.id);
  }
  kernel.attributes = std::move(chosen);
  return unsure.empty();
}

// Of the nodes that are ready, the oldest goes first. Nothing if an edge is of an unknown type.
std::optional<std::vector<std::size_t>> order_of(const GraphDescription& graph, bool& has_branches) {
  std::vector<std::size_t> waiting_for(graph.nodes.size());
  std::multimap<std::size_t, std::size_t> followers;
  for (const GraphEdge& edge : graph.edges) {
    // A programmatic edge lets the next kernel start early, and never promises that it will.
    if (edge.type != CU_GRAPH_DEPENDENCY_TYPE_DEFAULT && edge.type != CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
      return std::nullopt;
    ++waiting_for.at(edge.to);
    followers.emplace(edge.from, edge.to);
  }
  std::set<std::size_t> ready;
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    if (waiting_for[node] == 0) ready.insert(node);
  }
  std::vector<std::size_t> order;
  while (!ready.empty()) {
    has_branches = has_branches || ready.size() > 1;
    order.push_back(ready.extract(ready.begin()).value());
    for (auto [edge, end] = followers.equal_range(order.back()); edge != end; ++edge) {
      if (--waiting_for[edge->second] == 0) ready.insert(edge->second);
    }
  }
  return order.size() == graph.nodes.size() ? std::optional(order) : std::nullopt;
}

bool add_steps(const GraphDescription& graph, unsigned long long flags, NodePlan& plan) {
  const auto order = order_of(graph, plan.has_branches);
  if (!graph.is_complete || !order) return false;
  for (const std::size_t place : *order) {
    NodeDescription node = graph.nodes[place];
    switch (node.type) {
      case CU_GRAPH_NODE_TYPE_EMPTY:
        continue;
      case CU_GRAPH_NODE_TYPE_GRAPH:
        if (!add_steps(*node.child, flags, plan)) return false;
        continue;
      case CU_GRAPH_NODE_TYPE_KERNEL:
        if (!choose_attributes(node, flags)) return false;
        break;
      case CU_GRAPH_NODE_TYPE_MEMCPY:
      case CU_GRAPH_NODE_TYPE_MEMSET:
        // A stream reads pageable memory when the call is made, and a graph when the node runs.
        if (node.uses_pageable_memory || node.largest_pitch > kLargestPitch) return false;
        break;
      default:
        return false;
    }
    if (node.is_enabled) plan.steps.push_back(std::move(node));
  }
  return true;
}

void add_to_summary(const GraphDescription& graph, GraphSummary& summary) {
  for (const NodeDescription& node : graph.nodes) {
    if (!node.name.empty()) summary.kernels.push_back(node.name);
    if (node.context != nullptr) summary.contexts.insert(node.context);
    if (node.child) add_to_summary(*node.child, summary);
    summary.may_wait_for_host = summary.may_wait_for_host || node.type == CU_GRAPH_NODE_TYPE_HOST ||
                                node.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT ||
                                node.type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT ||
                                node.type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
  }
}

}  // namespace

std::optional<NodePlan> plan_nodes(const GraphDescription& graph, unsigned long long flags) {
  NodePlan plan;
  return (flags & ~kSafeFlags) == 0 && add_steps(graph, flags, plan) ? std::optional(std::move(plan))
                                                                     : std::nullopt;
}

bool may_run_by_node(const NodePlan& plan, const LaunchConditions& conditions) {
  if (plan.has_branches && !conditions.may_order_branches) return false;
  return std::all_of(plan.steps.begin(), plan.steps.end(), [&](const NodeDescription& step) {
    if (step.type != CU_GRAPH_NODE_TYPE_KERNEL) return true;
    // A graph may go into a stream of another context, and a function may not.
    if (step.context != conditions.stream_context) return false;
    // CUDA does not promise that branches run side by side, but such kernels count on it.
    if (plan.has_branches && conditions.may_wait_for_another(step.name)) return false;
    const FunctionSettings now = conditions.settings_of(step.kernel.function);
    return now.carve_out == step.settings.carve_out &&
           static_cast<std::int64_t>(step.kernel.dynamic_shared_memory) <=
               now.most_dynamic_shared_memory.value_or(0);
  });
}

bool may_not_read_back(const CUlaunchAttribute& attribute) {
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
    return attribute.value.sharedMemCarveout == 0;
  // Only the start of the value is looked at, since a program need not clear the rest.
  const int id = attribute.id;
  return (id == kPreferredClusterDimension || id > CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) &&
         attribute.value.cooperative != 0;
}

GraphSummary summarize(const GraphDescription& graph) {
  GraphSummary summary{.may_wait_for_host = false};
  add_to_summary(graph, summary);
  // The size and the first kernel are the same in every run, where the order in which graphs are made may not
  // be.
  summary.name = "[graph of " + std::to_string(graph.nodes.size()) +
                 (graph.nodes.size() == 1 ? " node" : " nodes") +
                 (summary.kernels.empty() ? "]" : ", first " + summary.kernels.front() + "]");
  std::sort(summary.kernels.begin(), summary.kernels.end());
  summary.kernels.erase(std::unique(summary.kernels.begin(), summary.kernels.end()), summary.kernels.end());
  return summary;
}

}  // namespace metric_bisect::gpu
