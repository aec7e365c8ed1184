#pragma once

#include <optional>
#include <string>

#include "environment/variables.h"
#include "model/message.h"
#include "model/stage.h"
#include "model/target.h"
#include "process/child.h"
#include "profilers/recipe.h"
#include "rules/rule_base.h"

// Users agree to one thing: that their program is run several times. This is the one place that knows what
// such a run may have that the typed command has not. observe() asks it before every probe.
namespace metric_bisect {

// Whether a probe runs anything of the user's. A built-in control does if it stands behind their wrapper.
bool runs_users_code(const Target& target, Stage stage);

// These choose the GPU, so no probe varies them.
bool chooses_the_gpu(const std::string& variable);
// The first variable that differs, and that the user's program must see as it was.
std::optional<std::string> forbidden_change(const Environment& users, const Environment& changed,
                                            const RuleBase& rules);

// Why the command must not run. Nothing if it may.
std::optional<Message> objection_to(const Command& command, const Recipe& recipe, const Target& target,
                                    const RuleBase& rules);

}  // namespace metric_bisect
