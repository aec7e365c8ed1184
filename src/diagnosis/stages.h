#pragma once

#include "diagnosis/controls.h"
#include "search/search.h"

namespace metric_bisect {

// The stage at which the target's groups are verified.
Stage last_stage(const Target& target, const Profiler& profiler);

// Searches the configuration stage before any program runs, and tells the user what it found. Nothing if the
// profiler has no such stage, or if not even one metric can be configured.
std::optional<Solution> settle_configuration(Prober& prober, const RuleBase& rules, const MetricList& order);

// Searches configuration first where the profiler has it, since that needs no GPU, and then collection. Puts
// the findings and the plan in the report. `order` is the metrics as the user listed them.
void search_stages(Prober& prober, const RuleBase& rules, const Controls& controls, const MetricList& order,
                   bool typed_is_exact, const std::optional<Solution>& configured);

}  // namespace metric_bisect
