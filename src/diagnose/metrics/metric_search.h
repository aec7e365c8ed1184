// The controls, and then the search of the metrics if they point there.
#pragma once

#include "diagnose/metrics/controls.h"
#include "diagnose/metrics/stages.h"

namespace metric_bisect {

// Puts the conclusion from the controls into findings.
// Nothing where the controls leave the metrics to be searched. It runs more probes for a program that breaks.
std::optional<Answer> answer_from_controls(const Inquiry& inquiry, const Controls& controls);

// `typed` is how the user's command ended, as far as it has been corrected. Throws Stopped.
Answer search_the_metrics(const Inquiry& inquiry, const Request& request, const Baseline& baseline,
                          const std::optional<Outcome>& typed, const std::optional<Solution>& configured);

// Only the search, where the controls have shown that a single metric works.
Answer search_after_controls(const Inquiry& inquiry, const Request& request, const Controls& controls,
                             const std::optional<Solution>& configured);

}  // namespace metric_bisect
