// doctor's answers from many nodes, grouped by cause.
#pragma once

#include <string>
#include <vector>

#include "model/triage.h"

namespace metric_bisect {

// The host of the one answer that stands for the nodes, of unknown number, that a launcher did not reach.
constexpr const char* kUnnamedNodes = "(unnamed)";

struct NodeGroup {
  MachineCheck check;  // as the first of the nodes has it
  std::string cause;   // the first sentence of that
  Strings hosts;
};

struct ClusterSummary {
  std::size_t nodes = 0;
  std::size_t unblocked = 0;
  bool is_passive = false;  // so no probe has shown that a node can profile
  // The blockers, and then the warnings of the other nodes. Of each kind, the most common come first.
  std::vector<NodeGroup> groups;
};

// A node may have answered several times, once for each task that it ran. It is blocked if any answer says
// so.
ClusterSummary summarise(const std::vector<Checkup>& answers);

// The answer that stands for all: one with the most common blocker, if there is any.
const Checkup& worst_of(const std::vector<Checkup>& answers);

}  // namespace metric_bisect
