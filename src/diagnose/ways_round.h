// Tries the remedies for a program that profiling breaks, the cheapest first, until one loses nothing.
#pragma once

#include "diagnose/survey.h"
#include "diagnose/workbench.h"

namespace metric_bisect {

// `findings` are those of find_breaking_kernels. It words their fixes, and adds one for each bad metric that
// shows only once the program gets to its end.
void try_ways_round(const Inquiry& inquiry, const Survey& survey, Recipe recipe, const BrokenRun& broken,
                    std::vector<Finding>& findings, Workbench& bench);

}  // namespace metric_bisect
