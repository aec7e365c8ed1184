// Keeps track of the program's executable graphs, through the driver calls that make and change them.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "gpu/inject/graphs/copy.h"

namespace metric_bisect::gpu {

struct KnownGraph {
  std::string name;                   // for its row, where it is measured whole
  std::vector<std::string> kernels;   // each name once
  std::unique_ptr<GraphChain> chain;  // null if it has to be measured whole
};

// Threads may share it. CUDA itself forbids using one graph on two threads at once.
class GraphRegistry {
 public:
  static const std::vector<CUpti_CallbackId>& calls();
  // After one of those calls has succeeded.
  void follow(CUpti_CallbackId call, const void* parameters);

  std::shared_ptr<KnownGraph> find(CUgraphExec executable);
  // For a context that is about to go, and its graphs with it.
  void forget_chains();

 private:
  void add(CUgraphExec executable, CUgraph graph, unsigned long long flags);
  template <class Change>
  void change(CUgraphExec executable, Change change_chain);

  std::mutex mutex_;
  std::map<CUgraphExec, std::shared_ptr<KnownGraph>> graphs_;
  bool kernels_launch_graphs_ = false;
};

}  // namespace metric_bisect::gpu
