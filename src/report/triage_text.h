// The answers of explain and doctor, for a terminal.
#pragma once

#include <string>
#include <vector>

#include "model/cluster.h"
#include "model/triage.h"
#include "report/screen.h"

namespace metric_bisect {

std::string to_text(const Inbox& inbox, const Screen& screen = {});
// One node's checks, or the summary of several. A passive check of one node is one short line.
std::string to_text(const std::vector<Checkup>& answers, const Screen& screen = {});
// The count, and a row for each cause with its nodes.
std::string table_of_nodes(const ClusterSummary& summary, const Screen& screen = {});

}  // namespace metric_bisect
