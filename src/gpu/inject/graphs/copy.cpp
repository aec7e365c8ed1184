#include "gpu/inject/graphs/copy.h"

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

std::shared_ptr<CUgraph_st> clone(CUgraph graph) {
  CUgraph copy = nullptr;
  CUDA_CALL(cuGraphClone, &copy, graph);
  return {copy, [](CUgraph unused) { CUDA_TRY(cuGraphDestroy, unused); }};
}

CUgraphNode find_in_clone(CUgraphNode original, CUgraph copy) {
  CUgraphNode node = nullptr;
  CUDA_CALL(cuGraphNodeFindInClone, &node, original, copy);
  return node;
}

CUresult launch_kernel_node(const NodeDescription& step, CUstream stream) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  if (const CUresult result = CUDA_TRY(cuGraphKernelNodeGetParams, step.node, &kernel);
      result != CUDA_SUCCESS)
    return result;
  std::vector<CUlaunchAttribute> attributes = step.attributes;
  const CUlaunchConfig configuration{kernel.gridDimX,       kernel.gridDimY,
                                     kernel.gridDimZ,       kernel.blockDimX,
                                     kernel.blockDimY,      kernel.blockDimZ,
                                     kernel.sharedMemBytes, stream,
                                     attributes.data(),     static_cast<unsigned>(attributes.size())};
  return CUDA_TRY(cuLaunchKernelEx, &configuration, function_of(kernel), kernel.kernelParams,
                  kernel.kernelParams == nullptr ? kernel.extra : nullptr);
}

CUresult launch_memset_node(CUgraphNode node, CUstream stream) {
  CUDA_MEMSET_NODE_PARAMS set{};
  if (const CUresult result = CUDA_TRY(cuGraphMemsetNodeGetParams, node, &set); result != CUDA_SUCCESS)
    return result;
  // A node of one row need not have a pitch.
  const std::size_t pitch = set.height > 1 ? set.pitch : set.width * set.elementSize;
  if (set.elementSize == 1)
    return CUDA_TRY(cuMemsetD2D8Async, set.dst, pitch, static_cast<unsigned char>(set.value), set.width,
                    set.height, stream);
  if (set.elementSize == 2)
    return CUDA_TRY(cuMemsetD2D16Async, set.dst, pitch, static_cast<unsigned short>(set.value), set.width,
                    set.height, stream);
  return CUDA_TRY(cuMemsetD2D32Async, set.dst, pitch, set.value, set.width, set.height, stream);
}

CUresult launch_copy_node(CUgraphNode node, CUstream stream) {
  CUDA_MEMCPY3D copy{};
  const CUresult result = CUDA_TRY(cuGraphMemcpyNodeGetParams, node, &copy);
  return result == CUDA_SUCCESS ? CUDA_TRY(cuMemcpy3DAsync, &copy, stream) : result;
}

}  // namespace

GraphCopy::GraphCopy(CUgraph graph) : graph_(clone(graph)) {
  for (CUgraphNode original : nodes_of(graph)) nodes_[original] = find_in_clone(original, graph_.get());
}

CUgraphNode GraphCopy::node_for(CUgraphNode original) const {
  const auto found = nodes_.find(original);
  if (found == nodes_.end()) throw CallFailed("the node is inside a child graph");
  return found->second;
}

void GraphCopy::set_enabled(CUgraphNode original, bool enabled) {
  if (enabled) {
    disabled_.erase(node_for(original));
  } else {
    disabled_.insert(node_for(original));
  }
}

void GraphCopy::replace_child(CUgraphNode original, CUgraph child) {
  new_children_[node_for(original)] = std::make_shared<GraphCopy>(child);
}

// The driver pairs the nodes of the two graphs by their edges. Where both were built in one order, that is by
// place.
void GraphCopy::take_names_from(const GraphCopy& older) {
  const GraphDescription before = gpu::describe(older.graph_.get(), {});
  const GraphDescription after = gpu::describe(graph_.get(), {});
  if (before.nodes.size() != after.nodes.size() || before.edges != after.edges)
    throw CallFailed("the graph was built in another order");
  std::map<CUgraphNode, CUgraphNode> successors;
  for (std::size_t place = 0; place < before.nodes.size(); ++place)
    successors[before.nodes[place].node] = after.nodes[place].node;
  nodes_.clear();
  for (const auto& [original, node] : older.nodes_) nodes_[original] = successors.at(node);
  for (CUgraphNode node : older.disabled_) disabled_.insert(successors.at(node));
}

GraphDescription GraphCopy::describe(const UnsureAttributes& unsure) const {
  GraphDescription description = gpu::describe(graph_.get(), unsure);
  for (NodeDescription& node : description.nodes) {
    node.is_enabled = !disabled_.contains(node.node);
    if (const auto child = new_children_.find(node.node); child != new_children_.end())
      node.child = std::make_shared<GraphDescription>(child->second->describe(unsure));
  }
  return description;
}

std::vector<std::shared_ptr<CUgraph_st>> GraphCopy::graphs() const {
  std::vector all{graph_};
  for (const auto& entry : new_children_) all.push_back(entry.second->graph_);
  return all;
}

CUresult launch_step(const NodeDescription& step, CUstream stream) {
  if (step.type == CU_GRAPH_NODE_TYPE_KERNEL) return launch_kernel_node(step, stream);
  return step.type == CU_GRAPH_NODE_TYPE_MEMSET ? launch_memset_node(step.node, stream)
                                                : launch_copy_node(step.node, stream);
}

CUresult launch_step_as_graph(const NodeDescription& step, CUstream stream) {
  const std::shared_ptr<CUgraph_st> graph = clone(step.graph);
  CUgraphNode kept = find_in_clone(step.node, graph.get());
  for (CUgraphNode node : nodes_of(graph.get())) {
    if (node != kept) CUDA_CALL(cuGraphDestroyNode, node);
  }
  CUgraphExec executable = nullptr;
  CUDA_CALL(cuGraphInstantiateWithFlags, &executable, graph.get(), 0);
  const CUresult result = CUDA_TRY(cuGraphLaunch, executable, stream);
  CUDA_TRY(cuGraphExecDestroy, executable);
  return result;
}

}  // namespace metric_bisect::gpu
