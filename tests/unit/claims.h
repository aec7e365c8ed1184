#pragma once

#include "support/planted.h"

namespace metric_bisect::planted {

// Checks every claim of a report against the truth, and against the report's own probes.
void check_claims(const Report& report, const Behaviour& truth);
// Diagnoses, checks the claims, and requires a whole answer.
Report solve(const Job& job, const Behaviour& truth);

Strings sorted(Strings names);
// The codes of the findings, sorted.
Strings codes_of(const Report& report);
Plan plan_in(const Report& report);

}  // namespace metric_bisect::planted
