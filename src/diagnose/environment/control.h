// Searches the environment with probes of a diagnosis.
#pragma once

#include <optional>

#include "diagnose/environment/search.h"
#include "diagnose/investigators/investigators.h"

namespace metric_bisect {

// `control` is a recipe that has shown the failure, in `seconds`.
std::optional<Edit> search_with_control(const Inquiry& inquiry, const Recipe& control, const Outcome& failure,
                                        double seconds);

// The finding, which the control has proved, and the recipe in the mended environment. `general` is the
// finding for the failure by itself.
Lead lead_for_environment(Recipe recipe, const Finding& general, const Edit& fix, const Messages& facts = {});

// For a CUPTI that cannot even be opened. The control is a worker that looks for the GPUs.
std::optional<Edit> search_for_blocked_cupti(const Target& target, const Tools& tools,
                                             const Outcome& blocker);

}  // namespace metric_bisect
