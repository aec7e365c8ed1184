// For a program that runs alone and breaks when it is profiled: which kernels, and in what way.
#pragma once

#include "diagnose/case.h"

namespace metric_bisect {

// Adds a finding for each set of kernels that is enough to break the program, or one that names no kernel.
void find_breaking_kernels(Case& state, const Recipe& recipe, const BrokenRun& broken);

}  // namespace metric_bisect
