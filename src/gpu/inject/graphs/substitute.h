// A callback cannot cancel the program's graph launch, but it can change which graph is launched. So a graph
// is run by node by launching an empty graph in its place, and then its nodes one by one.
//
// CUPTI does not promise that the change takes effect. So the first substitute is a graph that sets a flag,
// and nodes are launched only once that has shown that the program's own graph did not run.
#pragma once

#include <atomic>
#include <memory>

#include "gpu/inject/launch.h"

namespace metric_bisect::gpu {

// Each executable graph has its own, since CUDA orders the launches of one graph, and forbids using one on
// two threads at once.
class Substitute {
 public:
  CUgraphExec graph_in(CUcontext context);

 private:
  std::shared_ptr<CUgraphExec_st> empty_;
};

// Threads may share it.
class SubstitutionProof {
 public:
  bool is_disproved() const { return state_ == State::ignored; }
  // Null once it has been proved. Else it is a substitute that sets the flag when it runs.
  std::shared_ptr<CUgraphExec_st> trial_graph(CUcontext context, std::atomic<bool>& flag) const;
  void record(bool substitute_ran) { state_ = substitute_ran ? State::proved : State::ignored; }

 private:
  enum class State { untried, proved, ignored };
  std::atomic<State> state_{State::untried};
};

}  // namespace metric_bisect::gpu
