// What the driver says of a graph, as plain values for the rules to judge.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gpu/inject/launch.h"

namespace metric_bisect::gpu {

// What a function allows and prefers. The program may change both at any time.
struct FunctionSettings {
  std::optional<int> most_dynamic_shared_memory;
  std::optional<int> carve_out;
};

struct GraphDescription;

struct NodeDescription {
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  bool is_enabled = true;

  // Of a kernel.
  KernelLaunch kernel;
  std::string name;
  CUcontext context = nullptr;
  std::vector<CUlaunchAttribute> attributes;  // all that the driver gives
  std::set<int> unsure_attributes;            // the ids of those that were set, and may not read back
  FunctionSettings settings;

  // Of a copy or a memset.
  std::size_t largest_pitch = 0;
  bool uses_pageable_memory = false;

  std::shared_ptr<GraphDescription> child;
};

struct GraphEdge {
  std::size_t from = 0;
  std::size_t to = 0;
  unsigned char type = CU_GRAPH_DEPENDENCY_TYPE_DEFAULT;
  bool operator==(const GraphEdge&) const = default;
};

struct GraphDescription {
  std::vector<NodeDescription> nodes;  // in the order that they were made
  std::vector<GraphEdge> edges;
  bool is_complete = true;  // false where the driver would not say something
};

// For each function, the attributes that it was put in a graph with, and that its node may not show.
using UnsureAttributes = std::map<CUfunction, std::set<int>>;

GraphDescription describe(CUgraph graph, const UnsureAttributes& unsure);
FunctionSettings settings_of(CUfunction function, CUdevice device);
CUfunction function_of(const CUDA_KERNEL_NODE_PARAMS& kernel);
std::vector<CUgraphNode> nodes_of(CUgraph graph);

}  // namespace metric_bisect::gpu
