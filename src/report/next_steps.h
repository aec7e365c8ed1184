// What the reader can do where no finding, remedy or plan says so.
#pragma once

#include "report/wording.h"

namespace metric_bisect {

// For an answer that is partial.
Passage next_step_after(const Stop& stop, const Strings& resume_command);
// For any other report. `path` is where it is saved, or empty.
Passage general_next_step(const Report& report, const std::string& path);

// Why a metric is in no group, and what to do about it.
std::string describe(ExclusionReason reason);
// Why the plan has as many groups as it has.
std::string reason_for_group_count(const Report& report, const Plan& plan);

}  // namespace metric_bisect
