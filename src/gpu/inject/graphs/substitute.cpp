#include "gpu/inject/graphs/substitute.h"

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

void CUDA_CB set_flag(void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }

CUgraphExec make_graph(std::atomic<bool>* flag) {
  CUgraph graph = nullptr;
  CUDA_CALL(cuGraphCreate, &graph, 0);
  if (flag != nullptr) {
    CUgraphNode node = nullptr;
    const CUDA_HOST_NODE_PARAMS call{set_flag, flag};
    CUDA_CALL(cuGraphAddHostNode, &node, graph, nullptr, 0, &call);
  }
  CUgraphExec executable = nullptr;
  CUDA_CALL(cuGraphInstantiateWithFlags, &executable, graph, 0);
  CUDA_CALL(cuGraphDestroy, graph);
  return executable;
}

}  // namespace

CUgraphExec GraphSubstitute::graph_for(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  CUgraphExec& graph = is_proved() ? graphs_[context].empty : graphs_[context].flagging;
  if (graph == nullptr) graph = make_graph(is_proved() ? nullptr : &flag_);
  return graph;
}

bool GraphSubstitute::ran(CUstream stream) {
  if (state_ != State::untried) return is_proved();
  CUDA_CALL(cuStreamSynchronize, stream);
  state_ = flag_ ? State::proved : State::ignored;
  return is_proved();
}

void GraphSubstitute::forget_contexts() {
  const std::scoped_lock lock(mutex_);
  graphs_.clear();
}

}  // namespace metric_bisect::gpu
