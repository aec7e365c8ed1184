// A callback cannot cancel the program's graph launch, but it can change which graph is launched. So a chain
// is run by launching an empty graph in its place, and then its nodes one by one.
//
// CUPTI does not promise that the change takes effect. So the first substitute is a graph that sets a flag,
// and nodes are launched only once that has shown that the program's own graph did not run.
#pragma once

#include <cuda.h>

#include <atomic>
#include <map>
#include <mutex>

namespace metric_bisect::gpu {

class GraphSubstitute {
 public:
  bool may_work() const { return state_ != State::ignored; }
  bool is_proved() const { return state_ == State::proved; }

  // The graph to launch in the current context.
  CUgraphExec graph_for(CUcontext context);
  // After that launch: whether it was this graph that ran.
  bool ran(CUstream stream);
  void forget_contexts();

 private:
  enum class State { untried, proved, ignored };

  struct Graphs {
    CUgraphExec empty = nullptr;
    CUgraphExec flagging = nullptr;
  };

  std::mutex mutex_;
  std::map<CUcontext, Graphs> graphs_;
  std::atomic<bool> flag_{false};
  std::atomic<State> state_{State::untried};
};

}  // namespace metric_bisect::gpu
