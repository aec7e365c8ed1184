// Edits that use another profiler than the user's: our own collector, or another installed version.
#pragma once

#include <vector>

#include "diagnose/case.h"

namespace metric_bisect {

// Each gives none where there is no such profiler, or where it could not keep the user's filters.
Edits use_own_collector(Case& state, const Recipe& recipe);
Edits use_other_versions(Case& state, const Recipe& recipe);

// The metrics that are left, in groups that CUPTI can collect in one pass each. It is a proposal for another
// profiler, and empty if CUPTI cannot say.
std::vector<Strings> one_pass_groups(Case& state);

}  // namespace metric_bisect
