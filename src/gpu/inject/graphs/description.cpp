#include "gpu/inject/graphs/description.h"

#include <algorithm>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/driver_objects.h"

namespace metric_bisect::gpu {
namespace {

// Well past the last that CUDA has, so that an attribute of a later driver is seen too.
constexpr int kMostAttributeIds = 32;

bool describe_kernel(NodeDescription& node, const UnsureAttributes& unsure) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  if (CUDA_TRY(cuGraphKernelNodeGetParams, node.node, &kernel) != CUDA_SUCCESS) return false;
  node.kernel = {function_of(kernel),
                 {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ, kernel.blockDimX, kernel.blockDimY,
                  kernel.blockDimZ},
                 kernel.sharedMemBytes};
  node.context = kernel.ctx;
  const char* symbol = nullptr;
  if (kernel.func == nullptr || CUDA_TRY(cuFuncGetName, &symbol, kernel.func) != CUDA_SUCCESS)
    CUDA_TRY(cuKernelGetName, &symbol, reinterpret_cast<CUkernel>(node.kernel.function));
  if (symbol == nullptr) return false;
  node.name = demangle(symbol);
  for (int id = 1; id < kMostAttributeIds; ++id) {
    CUlaunchAttribute attribute{.id = static_cast<CUlaunchAttributeID>(id)};
    if (CUDA_TRY(cuGraphKernelNodeGetAttribute, node.node, attribute.id, &attribute.value) == CUDA_SUCCESS)
      node.attributes.push_back(attribute);
  }
  for (CUfunction handle : {kernel.func, reinterpret_cast<CUfunction>(kernel.kern)}) {
    if (const auto found = unsure.find(handle); found != unsure.end())
      node.unsure_attributes.insert(found->second.begin(), found->second.end());
  }
  CUdevice device = 0;
  CUDA_TRY(cuCtxGetDevice, &device);
  node.settings = settings_of(node.kernel.function, device);
  return true;
}

// The driver knows all memory that is on a device, managed or pinned.
bool is_pageable(CUmemorytype type, const void* host, CUdeviceptr unified) {
  if (type != CU_MEMORYTYPE_HOST && type != CU_MEMORYTYPE_UNIFIED) return false;
  unsigned found = 0;
  return CUDA_TRY(cuPointerGetAttribute, &found, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                  type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : unified) != CUDA_SUCCESS;
}

bool describe_copy(NodeDescription& node) {
  CUDA_MEMCPY3D copy{};
  if (CUDA_TRY(cuGraphMemcpyNodeGetParams, node.node, &copy) != CUDA_SUCCESS) return false;
  node.largest_pitch = std::max({copy.srcPitch, copy.dstPitch, copy.WidthInBytes});
  node.uses_pageable_memory = is_pageable(copy.srcMemoryType, copy.srcHost, copy.srcDevice) ||
                              is_pageable(copy.dstMemoryType, copy.dstHost, copy.dstDevice);
  return true;
}

bool describe_node(NodeDescription& node, const UnsureAttributes& unsure) {
  if (CUDA_TRY(cuGraphNodeGetType, node.node, &node.type) != CUDA_SUCCESS) return false;
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) return describe_kernel(node, unsure);
  if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY) return describe_copy(node);
  if (node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    CUDA_MEMSET_NODE_PARAMS set{};
    if (CUDA_TRY(cuGraphMemsetNodeGetParams, node.node, &set) != CUDA_SUCCESS) return false;
    node.largest_pitch = std::max(set.pitch, set.width * set.elementSize);
  }
  if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    if (CUDA_TRY(cuGraphChildGraphNodeGetGraph, node.node, &child) != CUDA_SUCCESS) return false;
    node.child = std::make_shared<GraphDescription>(describe(child, unsure));
  }
  return true;
}

bool describe_edges(CUgraph graph, GraphDescription& description) {
  std::size_t count = 0;
  if (CUDA_TRY(cuGraphGetEdges_v2, graph, nullptr, nullptr, nullptr, &count) != CUDA_SUCCESS) return false;
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0 &&
      CUDA_TRY(cuGraphGetEdges_v2, graph, from.data(), to.data(), kinds.data(), &count) != CUDA_SUCCESS)
    return false;
  std::map<CUgraphNode, std::size_t> places;
  for (const NodeDescription& node : description.nodes) places.emplace(node.node, places.size());
  for (std::size_t edge = 0; edge < count; ++edge)
    description.edges.push_back({places.at(from[edge]), places.at(to[edge]), kinds[edge].type});
  return true;
}

}  // namespace

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  std::size_t count = 0;
  CUDA_CALL(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) CUDA_CALL(cuGraphGetNodes, graph, nodes.data(), &count);
  return nodes;
}

CUfunction function_of(const CUDA_KERNEL_NODE_PARAMS& kernel) {
  return kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern);
}

FunctionSettings settings_of(CUfunction function, CUdevice device) {
  return {attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, device),
          attribute_of(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, device)};
}

GraphDescription describe(CUgraph graph, const UnsureAttributes& unsure) {
  GraphDescription description;
  for (CUgraphNode handle : nodes_of(graph)) {
    NodeDescription& node = description.nodes.emplace_back(NodeDescription{.graph = graph, .node = handle});
    if (!describe_node(node, unsure)) description.is_complete = false;
  }
  if (!describe_edges(graph, description)) description.is_complete = false;
  return description;
}

}  // namespace metric_bisect::gpu
