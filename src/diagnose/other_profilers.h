// Remedies that use another profiler than the user's: our own collector, or another installed version.
#pragma once

#include "diagnose/workbench.h"

namespace metric_bisect {

// Each does nothing where there is no such profiler, or where it could not keep the user's filters.
void try_own_collector(const Inquiry& inquiry, const Recipe& recipe, Workbench& bench);
void try_other_versions(const Inquiry& inquiry, const Recipe& recipe, Workbench& bench);

// The recipe's metrics in groups that CUPTI can collect in one pass each, and then those that it cannot. It
// is a proposal for another profiler, and empty if CUPTI cannot say.
struct OnePassGroups {
  std::vector<Strings> groups;
  Strings left_over;
};
OnePassGroups propose_one_pass_groups(const Inquiry& inquiry, const Recipe& recipe);

}  // namespace metric_bisect
