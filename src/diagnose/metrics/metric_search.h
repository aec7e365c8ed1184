// The controls, and then the search of the metrics if they point there.
#pragma once

#include "diagnose/metrics/stages.h"

namespace metric_bisect {

// `typed` is how the user's command ended, as far as it has been corrected. Throws Stopped.
Answer search_the_metrics(const Inquiry& inquiry, const Request& request, const Survey& survey,
                          const std::optional<Outcome>& typed, const std::optional<Solution>& configured);

}  // namespace metric_bisect
