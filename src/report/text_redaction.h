// Takes the user's names out of free text, such as a log, and leaves what the rules go by.
#pragma once

#include <string>

#include "base/strings.h"

namespace metric_bisect {

// It replaces paths, addresses, the arguments of a profiled command, the kernels and programs that a
// profiler's lines name, and each of `names`, such as the host's and the user's. Secrets must be masked
// first.
std::string redacted_text(std::string text, const Strings& names);

}  // namespace metric_bisect
