#include "gpu/inject/graphs/registry.h"

#include <utility>

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

CUgraphNodeType type_of(CUgraphNode node) {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  CUDA_TRY(cuGraphNodeGetType, node, &type);
  return type;
}

std::size_t count_kernels(CUgraph graph) {
  std::size_t kernels = 0;
  for (CUgraphNode node : nodes_of(graph)) {
    const CUgraphNodeType type = type_of(node);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) ++kernels;
    if (CUgraph child = nullptr; type == CU_GRAPH_NODE_TYPE_GRAPH &&
                                 CUDA_TRY(cuGraphChildGraphNodeGetGraph, node, &child) == CUDA_SUCCESS)
      kernels += count_kernels(child);
  }
  return kernels;
}

// A change that the driver refuses us is the same as one that we cannot follow.
void follow(ExecutableGraph& graph, const std::function<bool()>& change) {
  // Taken away first, so that no failure leaves a plan that is out of date.
  graph.plan.reset();
  graph.has_changed = false;
  try {
    graph.has_changed = change();
  } catch (const CallFailed&) {
    // The graph is launched whole from now on.
  }
  if (!graph.has_changed) graph.copy.reset();
}

}  // namespace

void GraphRegistry::take_graph(ExecutableGraph& known, CUgraph graph) {
  follow(known, [&] {
    const GraphDescription description = describe(graph, *unsure_.lock());
    known.summary = summarize(description);
    if (!plan_nodes(description, known.flags)) return false;
    GraphCopy copy(graph);
    if (known.copy) copy.take_names_from(*known.copy);
    known.copy = std::move(copy);
    return true;
  });
  // Made now, while the functions have the settings that the driver took.
  plan_for(known);
}

void GraphRegistry::add(CUgraphExec executable, CUgraph graph, unsigned long long flags) {
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) kernels_launch_graphs_ = true;
  SharedGraph known = std::make_shared<Guarded<ExecutableGraph>>(
      ExecutableGraph{.flags = flags, .kernel_nodes = count_kernels(graph)});
  if (follows_nodes_) take_graph(*known->lock(), graph);
  std::swap((*graphs_.lock())[executable], known);
}

void GraphRegistry::set_enabled(CUgraphExec executable, CUgraphNode node, bool is_enabled) {
  const SharedGraph shared = find(executable);
  const auto known = shared->lock();
  known->disabled_kernels.erase(node);
  if (!is_enabled && type_of(node) == CU_GRAPH_NODE_TYPE_KERNEL) known->disabled_kernels.insert(node);
  follow(*known, [&] {
    if (known->copy) known->copy->set_enabled(node, is_enabled);
    return known->copy.has_value();
  });
}

std::size_t GraphRegistry::kernels_in(CUgraphExec executable) {
  const SharedGraph shared = find(executable);
  const auto known = shared->lock();
  return known->kernel_nodes - std::min(known->kernel_nodes, known->disabled_kernels.size());
}

void GraphRegistry::update(CUgraphExec executable, CUgraph graph) {
  if (!follows_nodes_) return;
  const SharedGraph shared = find(executable);
  const auto known = shared->lock();
  if (known->copy) return take_graph(*known, graph);
  // Which of its nodes are disabled is no longer known, so it stays one to launch whole.
  known->summary = summarize(describe(graph, {}));
}

void GraphRegistry::change(CUgraphExec executable, const std::function<bool(GraphCopy&)>& change) {
  const SharedGraph shared = find(executable);
  const auto known = shared->lock();
  follow(*known, [&] { return known->copy && change(*known->copy); });
}

void GraphRegistry::remove(CUgraphExec executable) {
  // The entry is destroyed outside the lock.
  const auto removed = graphs_.lock()->extract(executable);
}

void GraphRegistry::note_attributes(CUfunction function, std::span<const CUlaunchAttribute> attributes) {
  for (const CUlaunchAttribute& attribute : attributes) {
    if (may_not_read_back(attribute)) (*unsure_.lock())[function].insert(attribute.id);
  }
}

SharedGraph GraphRegistry::find(CUgraphExec executable) {
  const auto graphs = graphs_.lock();
  const auto found = graphs->find(executable);
  return found == graphs->end() ? std::make_shared<Guarded<ExecutableGraph>>() : found->second;
}

const NodePlan* GraphRegistry::plan_for(ExecutableGraph& graph) {
  if (std::exchange(graph.has_changed, false) && graph.copy) {
    const GraphDescription description = graph.copy->describe(*unsure_.lock());
    graph.summary = summarize(description);
    graph.plan = plan_nodes(description, graph.flags);
  }
  return graph.plan && !kernels_launch_graphs_ ? &*graph.plan : nullptr;
}

void GraphRegistry::keep_until(std::shared_ptr<Marker> end, const GraphCopy& copy) {
  running_.lock()->push_back({std::move(end), copy.graphs()});
}

void GraphRegistry::release_what_has_run() {
  std::erase_if(*running_.lock(), [](const Running& launch) { return launch.end->has_passed(); });
}

void GraphRegistry::forget(CUcontext context) {
  std::erase_if(*running_.lock(), [&](const Running& launch) { return launch.end->context() == context; });
  const std::map<CUgraphExec, SharedGraph> all = *graphs_.lock();
  for (const auto& [executable, shared] : all) {
    const auto known = shared->lock();
    if (known->last_launch && known->last_launch->context() == context) known->last_launch.reset();
    if (!known->summary.contexts.contains(context)) continue;
    follow(*known, [] { return false; });
    known->substitute = {};
  }
}

}  // namespace metric_bisect::gpu
