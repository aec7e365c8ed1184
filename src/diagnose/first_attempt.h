// The user's own command, as the loop starts from it.
#pragma once

#include "diagnose/case.h"

namespace metric_bisect {

// Runs it. A command with slips is run as it was typed, for a finding on each, and then as it was meant.
Attempt first_attempt(Case& state, Attempt start);

}  // namespace metric_bisect
