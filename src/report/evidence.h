// The probes of a report, as HTML that a reader can check a finding against.
#pragma once

#include <vector>

#include "model/report.h"
#include "report/page_template.h"

namespace metric_bisect {

// A table of these probes, with what each ran and how it ended. Empty if there are none.
Html evidence_table(const Report& report, std::vector<std::size_t> ids);
// A row for each probe, with a mark for each metric in it. A row opens to show its names and its command.
Html probe_picture(const Report& report);

}  // namespace metric_bisect
