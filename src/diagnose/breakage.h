// For a program that runs alone and breaks when it is profiled: which kernels, and in what way.
#pragma once

#include "diagnose/survey.h"
#include "diagnose/workbench.h"

namespace metric_bisect {

// Adds a finding for each set of kernels that is enough to break the program, or one that names no kernel.
// They are added as they are proved, since this may throw Stopped.
void find_breaking_kernels(const Inquiry& inquiry, const Survey& survey, const Recipe& recipe,
                           const BrokenRun& broken, std::vector<Finding>& findings);

}  // namespace metric_bisect
