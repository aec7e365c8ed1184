// The probes of a report, as HTML that a reader can check a finding against.
#pragma once

#include <string>
#include <vector>

#include "model/report.h"

namespace metric_bisect {

// A table of these probes, with what each ran and how it ended. Empty if there are none.
std::string evidence_table(const Report& report, std::vector<std::size_t> ids);
// What a probe ran: its name if it was a control, and its metrics.
std::string describe_probe(const Report& report, const ProbeRecord& probe);

}  // namespace metric_bisect
