// What the environment may lack, going by a failure.
#pragma once

#include <vector>

#include "environment/variables.h"
#include "model/message.h"
#include "model/outcome.h"
#include "profilers/edit.h"
#include "rules/rule_base.h"

namespace metric_bisect {

// Each recipe has only the variables that it sets. The likeliest comes first. `command` is the user's, whose
// Python environment and folder may hold a library.
Edits additions_for(const Outcome& failure, const Environment& environment, const Strings& command,
                    const RuleBase& rules);

}  // namespace metric_bisect
