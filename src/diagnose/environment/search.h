// Bisects the environment, and tries what it may lack. Nothing on the machine is changed.
#pragma once

#include <functional>
#include <optional>

#include "environment/variables.h"
#include "model/finding.h"
#include "rules/rule_base.h"

namespace metric_bisect {

// The name of the probes that this search makes.
Message environment_probe_name();

// Whether a failure points at set-up or versions, and so may be the environment's.
bool points_at_environment(const Outcome& failure);

struct EnvironmentQuestion {
  Outcome failure;
  Strings command;  // the user's
  Strings change;   // that is in force already
  // Runs a control that shows the failure, with this change in place of that one.
  std::function<Outcome(const Strings& change)> run;
  // Whether that is less than a profiled run of the user's program, so that some thirty probes can be spent.
  bool is_cheap = true;
};

struct EnvironmentFix {
  Strings change;    // with the one that was in force
  Strings culprits;  // NAME=VALUE for each variable, or for each entry of a path list
  Messages cause;
  Message sentence;
};

// Nothing unless the control got past the failure with it. Throws Stopped.
std::optional<EnvironmentFix> search_environment(const EnvironmentQuestion& question, const RuleBase& rules);

// `general` is the finding for the failure by itself.
Finding with_fix(Finding general, const EnvironmentFix& fix);

}  // namespace metric_bisect
