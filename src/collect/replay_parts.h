// Splits a group of metrics into the parts that application replay runs. Each part also counts instructions,
// in one of its passes, since that count is the evidence that two runs made the same launch.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

using PassCounter = std::function<int(const Strings&)>;

// Where it can, it makes parts of one pass, so that every run has the count. At least two runs have it.
// `counts` are those of kWorkMetric and kSassWorkMetric that the group can be configured with.
std::vector<Strings> replay_parts(const Strings& metrics, const Strings& counts,
                                  const PassCounter& passes_of);

}  // namespace metric_bisect
