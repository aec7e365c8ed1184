#include "gpu/inject/graphs/registry.h"

#include <algorithm>

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

// Both are the same in every run, where the order in which graphs are made may not be.
std::string name_for(const GraphContents& contents) {
  const std::string size = std::to_string(contents.nodes) + (contents.nodes == 1 ? " node" : " nodes");
  return "[graph of " + size + (contents.kernels.empty() ? "]" : ", first " + contents.kernels.front() + "]");
}

}  // namespace

const std::vector<CUpti_CallbackId>& GraphRegistry::calls() {
  static const auto* const calls =
      new std::vector<CUpti_CallbackId>{CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate_v2,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams_ptsz,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams_v2,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemcpyNodeSetParams,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemsetNodeSetParams,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecChildGraphNodeSetParams,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams,
                                        CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetEnabled};
  return *calls;
}

void GraphRegistry::add(CUgraphExec executable, CUgraph graph, unsigned long long flags) {
  // Only a kernel that runs in a graph may launch another graph, and any kernel might be the one.
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) {
    kernels_launch_graphs_ = true;
    for (auto& entry : graphs_) entry.second->chain.reset();
  }
  GraphContents contents = contents_of(graph);
  auto known = std::make_shared<KnownGraph>(KnownGraph{.name = name_for(contents)});
  std::sort(contents.kernels.begin(), contents.kernels.end());
  known->kernels.assign(contents.kernels.begin(),
                        std::unique(contents.kernels.begin(), contents.kernels.end()));
  if (!kernels_launch_graphs_) known->chain = GraphChain::copy_of(graph);
  graphs_[executable] = std::move(known);
}

template <class Change>
void GraphRegistry::change(CUgraphExec executable, Change change_chain) {
  const auto found = graphs_.find(executable);
  if (found == graphs_.end()) return;
  std::unique_ptr<GraphChain>& chain = found->second->chain;
  if (chain && !change_chain(*chain)) chain.reset();
}

void GraphRegistry::follow(CUpti_CallbackId call, const void* parameters) {
  const std::scoped_lock lock(mutex_);
  const auto change_node = [&](const auto& given, auto set_parameters) {
    change(given.hGraphExec,
           [&](GraphChain& chain) { return chain.change_node(given.hNode, set_parameters); });
  };
  switch (call) {
    case CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate_v2: {
      const auto& given = as<cuGraphInstantiate_v2_params>(parameters);
      return add(*given.phGraphExec, given.hGraph, 0);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags: {
      const auto& given = as<cuGraphInstantiateWithFlags_params>(parameters);
      return add(*given.phGraphExec, given.hGraph, given.flags);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams_ptsz: {
      const auto& given = as<cuGraphInstantiateWithParams_params>(parameters);
      return add(*given.phGraphExec, given.hGraph, given.instantiateParams->flags);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy:
      graphs_.erase(as<cuGraphExecDestroy_params>(parameters).hGraphExec);
      return;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2: {
      const auto& given = as<cuGraphExecUpdate_v2_params>(parameters);
      return change(given.hGraphExec, [&](GraphChain& chain) { return chain.update_from(given.hGraph); });
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams: {
      const auto& given = as<cuGraphExecKernelNodeSetParams_params>(parameters);
      const CUDA_KERNEL_NODE_PARAMS_v1& old = *given.nodeParams;
      const CUDA_KERNEL_NODE_PARAMS kernel{old.func,         old.gridDimX,  old.gridDimY,  old.gridDimZ,
                                           old.blockDimX,    old.blockDimY, old.blockDimZ, old.sharedMemBytes,
                                           old.kernelParams, old.extra};
      return change_node(
          given, [&](CUgraphNode node) { return CUDA_TRY(cuGraphKernelNodeSetParams, node, &kernel); });
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams_v2: {
      const auto& given = as<cuGraphExecKernelNodeSetParams_v2_params>(parameters);
      return change_node(given, [&](CUgraphNode node) {
        return CUDA_TRY(cuGraphKernelNodeSetParams, node, given.nodeParams);
      });
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemcpyNodeSetParams: {
      const auto& given = as<cuGraphExecMemcpyNodeSetParams_params>(parameters);
      return change_node(given, [&](CUgraphNode node) {
        return CUDA_TRY(cuGraphMemcpyNodeSetParams, node, given.copyParams);
      });
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemsetNodeSetParams: {
      const auto& given = as<cuGraphExecMemsetNodeSetParams_params>(parameters);
      return change_node(given, [&](CUgraphNode node) {
        return CUDA_TRY(cuGraphMemsetNodeSetParams, node, given.memsetParams);
      });
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecChildGraphNodeSetParams: {
      const auto& given = as<cuGraphExecChildGraphNodeSetParams_params>(parameters);
      return change(given.hGraphExec,
                    [&](GraphChain& chain) { return chain.replace_child(given.hNode, given.childGraph); });
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams: {
      const auto& given = as<cuGraphExecNodeSetParams_params>(parameters);
      if (given.nodeParams->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        return change(given.hGraphExec, [&](GraphChain& chain) {
          return chain.replace_child(given.hNode, given.nodeParams->graph.graph);
        });
      }
      return change_node(
          given, [&](CUgraphNode node) { return CUDA_TRY(cuGraphNodeSetParams, node, given.nodeParams); });
    }
    default: {
      const auto& given = as<cuGraphNodeSetEnabled_params>(parameters);
      return change(given.hGraphExec,
                    [&](GraphChain& chain) { return chain.set_enabled(given.hNode, given.isEnabled != 0); });
    }
  }
}

std::shared_ptr<KnownGraph> GraphRegistry::find(CUgraphExec executable) {
  const std::scoped_lock lock(mutex_);
  const auto found = graphs_.find(executable);
  return found == graphs_.end() ? std::make_shared<KnownGraph>(KnownGraph{.name = "[graph]"}) : found->second;
}

void GraphRegistry::forget_chains() {
  const std::scoped_lock lock(mutex_);
  for (auto& entry : graphs_) entry.second->chain.reset();
}

}  // namespace metric_bisect::gpu
