// Runs doctor on each node that a launcher reaches. The nodes answer on standard output, in short marked
// lines, since a launcher mixes its tasks' output and may put a label in front. They need no shared folder.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/triage.h"

namespace metric_bisect {

// What stands for a node that gave no answer.
Checkup without_answer(const std::string& host, const std::string& why, const Message& fix);

// `command` must call answer_as_node. The answers are sorted by host, and a node that gave none has one that
// says so. A launcher that is silent for `patience` seconds, once a node has started, is ended. Throws
// LauncherFailed if none starts.
std::vector<Checkup> ask_nodes(const std::string& launcher, const Strings& command, double patience);

void answer_as_node(const std::function<Checkup()>& check);

}  // namespace metric_bisect
