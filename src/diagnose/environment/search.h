// Bisects the environment, and tries what it may lack. Nothing on the machine is changed.
#pragma once

#include <functional>
#include <optional>

#include "environment/variables.h"
#include "model/finding.h"
#include "profilers/edit.h"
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
  // Then only what run_check.h allows is varied.
  bool runs_users_code = false;
};

// Nothing unless the control got past the failure with it. Its recipe has only the environment, and it is not
// to be tested if the user's program may not run in that. Throws Stopped.
std::optional<Edit> search_environment(const EnvironmentQuestion& question, const RuleBase& rules);

// `general` is the finding for the failure by itself.
Finding with_fix(Finding general, const Edit& fix);

}  // namespace metric_bisect
