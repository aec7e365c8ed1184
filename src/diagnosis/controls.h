// The probes that come before any search, to tell the machine and the program from the metrics.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "diagnosis/prober.h"

namespace metric_bisect {

struct Controls {
  // If there is any, the metrics are not the cause and no search follows.
  std::vector<Finding> findings;
  std::string unfinished;  // every control failed, and nothing says why
  std::optional<Outcome> typed;
  std::map<Stage, Strings> passing;  // a stage's metric that passed
  std::map<Stage, std::vector<std::pair<Strings, Outcome>>> tried;
};

// `stage` is the last that the search will reach.
Controls run_controls(Prober& prober, const RuleBase& rules, Stage stage);

}  // namespace metric_bisect
