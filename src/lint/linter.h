// check and group: the search for each chip, and then a review of the list's names.
#pragma once

#include "diagnose/diagnose.h"
#include "report/consumers.h"

namespace metric_bisect {

// Runs the jobs side by side. They differ in their chip and their list alone. A plan has the new name of each
// renamed metric, and with a `consumer` it has only what that tool takes. Only CUPTI's reports get a review.
std::vector<Diagnosis> lint(const std::vector<Job>& jobs, const RuleBase& rules, const Consumer* consumer);

}  // namespace metric_bisect
