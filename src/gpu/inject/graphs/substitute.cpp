#include "gpu/inject/graphs/substitute.h"

#include "gpu/cupti/devices.h"
#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

void CUDA_CB set_flag(void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }

std::shared_ptr<CUgraphExec_st> make_graph(CUcontext context, std::atomic<bool>* flag) {
  const CurrentContext current(context);
  CUgraph graph = nullptr;
  CUDA_CALL(cuGraphCreate, &graph, 0);
  const std::shared_ptr<CUgraph_st> owner(graph, [](CUgraph unused) { CUDA_TRY(cuGraphDestroy, unused); });
  if (flag != nullptr) {
    CUgraphNode node = nullptr;
    const CUDA_HOST_NODE_PARAMS call{set_flag, flag};
    CUDA_CALL(cuGraphAddHostNode, &node, graph, nullptr, 0, &call);
  }
  CUgraphExec executable = nullptr;
  CUDA_CALL(cuGraphInstantiateWithFlags, &executable, graph, 0);
  return {executable, [](CUgraphExec unused) { CUDA_TRY(cuGraphExecDestroy, unused); }};
}

}  // namespace

CUgraphExec Substitute::graph_in(CUcontext context) {
  if (!empty_) empty_ = make_graph(context, nullptr);
  return empty_.get();
}

std::shared_ptr<CUgraphExec_st> SubstitutionProof::trial_graph(CUcontext context,
                                                               std::atomic<bool>& flag) const {
  return state_ == State::proved ? nullptr : make_graph(context, &flag);
}

}  // namespace metric_bisect::gpu
