// Which launches a recipe chooses, going by the program's trace, and which of them an attempt has no row for.
#pragma once

#include <optional>

#include "diagnose/case.h"
#include "model/launch_set.h"

namespace metric_bisect {

// Null if the program has not been traced in the recipe's environment, or the trace saw no launch.
const LaunchList* traced_launches(const Case& known, const Recipe& recipe);
// Nothing if there is no trace, or if the trace cannot judge the recipe's filters.
std::optional<LaunchSet> launches_chosen(const Case& known, const Recipe& recipe);
// False too where that is not known.
bool chooses_launches(const Case& known, const Recipe& recipe);
// The launches that the filters of the recipe's command or of the target choose, before the recipe narrows
// them.
std::optional<LaunchSet> launches_asked_for(const Case& known, const Recipe& recipe);

// The recipe's skip, its count, and whether the program is then ended.
Selection counts_of(const Case& known, const Recipe& recipe);
// The recipe for those of its launches whose kernels are in `only`, if that has any, and not in `skipped`.
Recipe with_kernels(const Case& known, Recipe recipe, Strings only, Strings skipped);
// The recipe with a skip and a count that choose all of `wanted`, where its own do not.
Recipe covering(const Case& known, Recipe recipe, const LaunchSet& wanted);

struct Shortfall {
  LaunchTally missed;
  bool is_all_known = true;  // otherwise the program's runs differ, and more may be missing
  std::optional<LaunchSet>
      counted_instead;  // what the rows are, where the profiler did not count graphs' launches
  bool needs_second_trace = false;
};

// The launches of the set that an attempt which worked has no row for.
Shortfall shortfall_of(const Case& known, const Attempt& attempt, const LaunchSet& set);
// Runs the traces that shortfall_of needs for an attempt that worked.
void trace_for(const Case& known, const Attempt& attempt);

}  // namespace metric_bisect
