// Splits a group of metrics into the parts that application replay runs. Each part also counts instructions,
// in one of its passes, since that count is the evidence that two runs made the same launch.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

// Where it can, it makes parts of one pass, so that every run has the count. The first part is always such a
// one. `work` is the metric that counts, or empty if there is none. The group can be configured with it.
std::vector<Strings> replay_parts(const Strings& metrics, const std::string& work,
                                  const std::function<int(const Strings&)>& passes_of);

}  // namespace metric_bisect
