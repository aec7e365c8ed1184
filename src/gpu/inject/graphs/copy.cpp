#include "gpu/inject/graphs/copy.h"

#include "gpu/cupti/libraries.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  std::size_t count = 0;
  CUDA_CALL(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) CUDA_CALL(cuGraphGetNodes, graph, nodes.data(), &count);
  return nodes;
}

CUgraphNodeType type_of(CUgraphNode node) {
  auto type = CU_GRAPH_NODE_TYPE_EMPTY;
  CUDA_CALL(cuGraphNodeGetType, node, &type);
  return type;
}

CUgraph child_of(CUgraphNode node) {
  CUgraph child = nullptr;
  CUDA_CALL(cuGraphChildGraphNodeGetGraph, node, &child);
  return child;
}

// The one order that the edges allow, or nothing if they allow several.
std::optional<std::vector<CUgraphNode>> only_order(CUgraph graph) {
  std::size_t count = 0;
  CUDA_CALL(cuGraphGetEdges_v2, graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0) CUDA_CALL(cuGraphGetEdges_v2, graph, from.data(), to.data(), kinds.data(), &count);

  std::map<CUgraphNode, std::size_t> waiting_for;
  std::multimap<CUgraphNode, CUgraphNode> followers;
  for (std::size_t edge = 0; edge < count; ++edge) {
    ++waiting_for[to[edge]];
    followers.emplace(from[edge], to[edge]);
  }
  std::vector<CUgraphNode> ready = nodes_of(graph);
  std::erase_if(ready, [&](CUgraphNode node) { return waiting_for.contains(node); });

  std::vector<CUgraphNode> order;
  while (ready.size() == 1) {
    order.push_back(ready.back());
    ready.clear();
    for (auto [edge, end] = followers.equal_range(order.back()); edge != end; ++edge) {
      if (--waiting_for[edge->second] == 0) ready.push_back(edge->second);
    }
  }
  return ready.empty() ? std::optional(order) : std::nullopt;
}

CUfunction function_of(const CUDA_KERNEL_NODE_PARAMS& kernel) {
  return kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern);
}

std::string name_of(const CUDA_KERNEL_NODE_PARAMS& kernel) {
  const char* symbol = nullptr;
  if (kernel.func == nullptr || CUDA_TRY(cuFuncGetName, &symbol, kernel.func) != CUDA_SUCCESS)
    CUDA_TRY(cuKernelGetName, &symbol, reinterpret_cast<CUkernel>(function_of(kernel)));
  return demangle(symbol);
}

// Those that change what a kernel does or how it uses the cache, where the node has set them.
std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  const auto keep_if = [&](CUlaunchAttributeID id, auto is_set) {
    CUlaunchAttribute attribute{.id = id};
    if (CUDA_TRY(cuGraphKernelNodeGetAttribute, node, id, &attribute.value) == CUDA_SUCCESS &&
        is_set(attribute.value))
      attributes.push_back(attribute);
  };
  keep_if(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [](const auto& value) { return value.cooperative != 0; });
  keep_if(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, [](const auto& value) { return value.clusterDim.x != 0; });
  keep_if(CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, [](const auto& value) {
    return value.clusterSchedulingPolicyPreference != CU_CLUSTER_SCHEDULING_POLICY_DEFAULT;
  });
  keep_if(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
          [](const auto& value) { return value.accessPolicyWindow.num_bytes != 0; });
  return attributes;
}

CUresult launch_kernel(CUgraphNode node, CUstream stream) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  CUDA_CALL(cuGraphKernelNodeGetParams, node, &kernel);
  std::vector<CUlaunchAttribute> attributes = attributes_of(node);
  const CUlaunchConfig configuration{kernel.gridDimX,       kernel.gridDimY,
                                     kernel.gridDimZ,       kernel.blockDimX,
                                     kernel.blockDimY,      kernel.blockDimZ,
                                     kernel.sharedMemBytes, stream,
                                     attributes.data(),     static_cast<unsigned>(attributes.size())};
  return CUDA_TRY(cuLaunchKernelEx, &configuration, function_of(kernel), kernel.kernelParams,
                  kernel.kernelParams == nullptr ? kernel.extra : nullptr);
}

CUresult launch_memset(CUgraphNode node, CUstream stream) {
  CUDA_MEMSET_NODE_PARAMS set{};
  CUDA_CALL(cuGraphMemsetNodeGetParams, node, &set);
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

CUresult launch_copy(CUgraphNode node, CUstream stream) {
  CUDA_MEMCPY3D copy{};
  CUDA_CALL(cuGraphMemcpyNodeGetParams, node, &copy);
  return CUDA_TRY(cuMemcpy3DAsync, &copy, stream);
}

}  // namespace

void GraphChain::Destroy::operator()(CUgraph graph) const { CUDA_TRY(cuGraphDestroy, graph); }

std::unique_ptr<GraphChain> GraphChain::copy_of(CUgraph graph) {
  const auto original_order = only_order(graph);
  // The program may destroy its graph once it has the executable one. Some kinds of node cannot be copied.
  CUgraph copy = nullptr;
  if (!original_order || CUDA_TRY(cuGraphClone, &copy, graph) != CUDA_SUCCESS) return nullptr;
  auto chain = std::make_unique<GraphChain>();
  chain->copy_.reset(copy);

  for (CUgraphNode node : only_order(copy).value_or(std::vector<CUgraphNode>{})) {
    chain->positions_[original_order->at(chain->links_.size())] = chain->links_.size();
    Link& link = chain->links_.emplace_back(Link{.node = node});
    const CUgraphNodeType type = type_of(node);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) link.child = copy_of(child_of(node));
    const bool is_plain = type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                          type == CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY;
    if (!is_plain && !link.child) return nullptr;
  }
  return chain->links_.size() == original_order->size() ? std::move(chain) : nullptr;
}

bool GraphChain::add_steps(CUcontext context, std::vector<GraphStep>& steps) const {
  for (const Link& link : links_) {
    if (link.child && !link.child->add_steps(context, steps)) return false;
    const CUgraphNodeType type = type_of(link.node);
    if (link.child || !link.enabled || type == CU_GRAPH_NODE_TYPE_EMPTY) continue;
    GraphStep& step = steps.emplace_back(GraphStep{.node = link.node});
    if (type != CU_GRAPH_NODE_TYPE_KERNEL) continue;

    CUDA_KERNEL_NODE_PARAMS kernel{};
    if (CUDA_TRY(cuGraphKernelNodeGetParams, link.node, &kernel) != CUDA_SUCCESS) return false;
    if (kernel.ctx != nullptr && kernel.ctx != context) return false;
    step.kernel = {function_of(kernel),
                   {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ, kernel.blockDimX, kernel.blockDimY,
                    kernel.blockDimZ},
                   kernel.sharedMemBytes};
    step.kernel_name = name_of(kernel);
  }
  return true;
}

const std::optional<std::vector<GraphStep>>& GraphChain::steps(CUcontext context) {
  if (!std::exchange(steps_are_current_, true) && !add_steps(context, steps_.emplace())) steps_.reset();
  return steps_;
}

GraphChain::Link* GraphChain::link_for(CUgraphNode original) {
  steps_are_current_ = false;
  const auto found = positions_.find(original);
  return found == positions_.end() ? nullptr : &links_[found->second];
}

bool GraphChain::set_enabled(CUgraphNode original, bool enabled) {
  Link* link = link_for(original);
  if (link != nullptr) link->enabled = enabled;
  return link != nullptr;
}

bool GraphChain::replace_child(CUgraphNode original, CUgraph child) {
  Link* link = link_for(original);
  if (link != nullptr) link->child = copy_of(child);
  return link != nullptr && link->child != nullptr;
}

// The driver accepts only a graph of the same structure, and leaves disabled nodes disabled.
bool GraphChain::update_from(CUgraph graph) {
  const std::unique_ptr<GraphChain> newer = copy_of(graph);
  if (!newer || newer->links_.size() != links_.size()) return false;
  for (std::size_t i = 0; i < links_.size(); ++i) newer->links_[i].enabled = links_[i].enabled;
  links_ = std::move(newer->links_);
  copy_ = std::move(newer->copy_);
  steps_are_current_ = false;
  return true;
}

CUresult launch_step(const GraphStep& step, CUstream stream) {
  if (step.kernel) return launch_kernel(step.node, stream);
  return type_of(step.node) == CU_GRAPH_NODE_TYPE_MEMSET ? launch_memset(step.node, stream)
                                                         : launch_copy(step.node, stream);
}

GraphContents contents_of(CUgraph graph) {
  GraphContents contents;
  for (CUgraphNode node : nodes_of(graph)) {
    ++contents.nodes;
    const CUgraphNodeType type = type_of(node);
    CUDA_KERNEL_NODE_PARAMS kernel{};
    if (type == CU_GRAPH_NODE_TYPE_KERNEL &&
        CUDA_TRY(cuGraphKernelNodeGetParams, node, &kernel) == CUDA_SUCCESS)
      contents.kernels.push_back(name_of(kernel));
    if (type != CU_GRAPH_NODE_TYPE_GRAPH) continue;
    for (auto& name : contents_of(child_of(node)).kernels) contents.kernels.push_back(std::move(name));
  }
  return contents;
}

}  // namespace metric_bisect::gpu
