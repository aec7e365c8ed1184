// The driver's settings and the services that keep a profiler from working. They are only seen here, and a
// probe decides whether they are in the way.
#pragma once

#include "model/triage.h"

namespace metric_bisect {

// `facts` are those of describe_machine.
std::vector<MachineCheck> check_services(const std::map<std::string, std::string>& facts);

}  // namespace metric_bisect
