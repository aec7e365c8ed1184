// Our own copy of the graph behind an executable one, since the program may destroy its graph. The copy holds
// the nodes' arguments, and a reference to each of the graph's user objects.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "gpu/inject/graphs/description.h"

namespace metric_bisect::gpu {

// Its calls throw where the driver refuses, and for a node that is not one of the program's graph.
class GraphCopy {
 public:
  explicit GraphCopy(CUgraph graph);

  // The program names the nodes of the graph that it made the executable one from.
  CUgraphNode node_for(CUgraphNode original) const;
  void set_enabled(CUgraphNode original, bool enabled);
  void replace_child(CUgraphNode original, CUgraph child);
  // For cuGraphExecUpdate, after which those names still hold, and disabled nodes stay disabled.
  void take_names_from(const GraphCopy& older);

  GraphDescription describe(const UnsureAttributes& unsure) const;
  // The graphs that work launched from this copy may be using.
  std::vector<std::shared_ptr<CUgraph_st>> graphs() const;

 private:
  std::shared_ptr<CUgraph_st> graph_;
  std::map<CUgraphNode, CUgraphNode> nodes_;  // by the original
  std::set<CUgraphNode> disabled_;
  std::map<CUgraphNode, std::shared_ptr<GraphCopy>> new_children_;
};

// Does in the stream what the node does in its graph.
CUresult launch_step(const NodeDescription& step, CUstream stream);
// The same as a graph of that one node, for when a stream refuses it.
CUresult launch_step_as_graph(const NodeDescription& step, CUstream stream);

}  // namespace metric_bisect::gpu
