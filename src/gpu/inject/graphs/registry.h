// Keeps track of the program's executable graphs, through the driver calls that make and change them.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "gpu/inject/driver_objects.h"
#include "gpu/inject/graphs/copy.h"
#include "gpu/inject/graphs/rules.h"
#include "gpu/inject/graphs/substitute.h"
#include "gpu/inject/guarded.h"

namespace metric_bisect::gpu {

struct ExecutableGraph {
  unsigned long long flags = 0;
  GraphSummary summary;
  std::size_t kernel_nodes = 0;  // outside the bodies of conditional nodes
  std::set<CUgraphNode> disabled_kernels;
  std::optional<GraphCopy> copy;  // none once it is known that it has to be launched whole
  std::optional<NodePlan> plan;
  bool has_changed = false;  // since the plan was made
  Substitute substitute;
  // CUDA runs the launches of one graph in order, in whatever streams, and it does not see those that we
  // replace.
  std::shared_ptr<Marker> last_launch;
};
using SharedGraph = std::shared_ptr<Guarded<ExecutableGraph>>;

// Threads may share it. What it cannot follow makes that graph one to launch whole, and is no failure.
class GraphRegistry {
 public:
  // Unless it follows nodes, it only counts a graph's kernels.
  explicit GraphRegistry(bool follows_nodes) : follows_nodes_(follows_nodes) {}

  void add(CUgraphExec executable, CUgraph graph, unsigned long long flags);
  void set_enabled(CUgraphExec executable, CUgraphNode node, bool is_enabled);
  void update(CUgraphExec executable, CUgraph graph);
  // `change` returns false if it cannot make the change in the copy.
  void change(CUgraphExec executable, const std::function<bool(GraphCopy&)>& change);
  void remove(CUgraphExec executable);
  // For a kernel that is being put in a graph with these attributes.
  void note_attributes(CUfunction function, std::span<const CUlaunchAttribute> attributes);

  // A graph that was never seen is one to launch whole.
  SharedGraph find(CUgraphExec executable);
  // The fewest that a launch of it runs.
  std::size_t kernels_in(CUgraphExec executable);
  // Null if the graph has to be launched whole.
  const NodePlan* plan_for(ExecutableGraph& graph);
  SubstitutionProof& proof() { return proof_; }

  // CUDA keeps a graph's user objects alive until its launches have ended, even if the graph is destroyed.
  void keep_until(std::shared_ptr<Marker> end, const GraphCopy& copy);
  void release_what_has_run();
  // For a context that is about to go.
  void forget(CUcontext context);

 private:
  struct Running {
    std::shared_ptr<Marker> end;
    std::vector<std::shared_ptr<CUgraph_st>> graphs;
  };

  void take_graph(ExecutableGraph& known, CUgraph graph);

  const bool follows_nodes_;
  Guarded<std::map<CUgraphExec, SharedGraph>> graphs_;
  Guarded<UnsureAttributes> unsure_;
  Guarded<std::vector<Running>> running_;
  SubstitutionProof proof_;
  // Only a kernel that runs in a graph may launch another graph, and any kernel might be the one.
  std::atomic<bool> kernels_launch_graphs_{false};
};

}  // namespace metric_bisect::gpu
