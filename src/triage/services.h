// What can be seen of the driver and the services round it, with no probe. A probe decides whether they are
// in the way.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/triage.h"

namespace metric_bisect {

using Level = MachineCheck::Level;
// Those of describe_machine.
using MachineFacts = std::map<std::string, std::string>;

std::vector<MachineCheck> check_services(const MachineFacts& facts);
// For root, whose own probes say nothing of anybody else.
MachineCheck check_ordinary_users(const MachineFacts& facts);
// Whether the driver would take this process for an administrator's.
bool has_capability_to_profile();
// The libcuda.so.1 that LD_PRELOAD or LD_LIBRARY_PATH brings, with a fix that takes it away. Nothing if
// neither does.
std::optional<Message> fix_for_hidden_driver();

}  // namespace metric_bisect
