// A copy of a CUDA graph whose nodes run one after another. Making its launches one by one, in a stream,
// gives the same results as launching the graph, and lets each kernel be measured like any other.
//
// A graph with branches is no chain: its kernels might wait for each other. Nor is one with a node that a
// stream cannot stand in for, such as a condition or an allocation.
#pragma once

#include <cuda.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/inject/launch_calls.h"

namespace metric_bisect::gpu {

// A kernel, a copy or a memset.
struct GraphStep {
  CUgraphNode node = nullptr;
  std::optional<KernelLaunch> kernel;
  std::string kernel_name;
};

class GraphChain {
 public:
  // Null if the graph is no chain.
  static std::unique_ptr<GraphChain> copy_of(CUgraph graph);

  // Nothing if a node cannot be launched by itself in this context.
  const std::optional<std::vector<GraphStep>>& steps(CUcontext context);

  // These follow the program's changes to its executable graph, which name the nodes of the graph that it was
  // made from. Each returns false if the change cannot be followed.
  template <class Change>
  bool change_node(CUgraphNode original, Change change) {
    Link* link = link_for(original);
    return link != nullptr && change(link->node) == CUDA_SUCCESS;
  }
  bool set_enabled(CUgraphNode original, bool enabled);
  bool replace_child(CUgraphNode original, CUgraph child);
  bool update_from(CUgraph graph);

 private:
  struct Destroy {
    void operator()(CUgraph graph) const;
  };

  struct Link {
    CUgraphNode node = nullptr;  // in the copy
    bool enabled = true;
    std::unique_ptr<GraphChain> child;
  };

  Link* link_for(CUgraphNode original);
  bool add_steps(CUcontext context, std::vector<GraphStep>& steps) const;

  std::unique_ptr<CUgraph_st, Destroy> copy_;
  std::vector<Link> links_;
  std::map<CUgraphNode, std::size_t> positions_;  // of the original's nodes
  bool steps_are_current_ = false;
  std::optional<std::vector<GraphStep>> steps_;
};

// Does in the stream what the node does in its graph.
CUresult launch_step(const GraphStep& step, CUstream stream);

struct GraphContents {
  std::size_t nodes = 0;
  std::vector<std::string> kernels;  // without those in the bodies of conditional nodes
};

GraphContents contents_of(CUgraph graph);

}  // namespace metric_bisect::gpu
