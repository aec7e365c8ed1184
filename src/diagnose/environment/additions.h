// What the environment may lack, going by a failure.
#pragma once

#include <vector>

#include "environment/variables.h"
#include "model/message.h"
#include "model/outcome.h"
#include "rules/rule_base.h"

namespace metric_bisect {

struct Addition {
  Environment variables;  // with their new values
  Strings added;          // NAME=VALUE for each variable, or for each entry of a path list
  Message cause;
};

// The likeliest first. `command` is the user's, whose Python environment and folder may hold a library.
std::vector<Addition> additions_for(const Outcome& failure, const Environment& environment,
                                    const Strings& command, const RuleBase& rules);

}  // namespace metric_bisect
