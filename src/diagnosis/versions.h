#pragma once

#include "diagnosis/job.h"

namespace metric_bisect {

// Answers "would another toolkit fix it?": tries each finding's minimal set with each of the job's other
// versions. A finding with no set, or a report with no finding, is tried with the whole list.
void try_other_versions(const Job& job, const Tools& tools, Report& report);

}  // namespace metric_bisect
