// nsys's other ways to profile a program, which cannot be probed: `nsys nvprof`, `nsys launch` and `nsys
// start`.
#pragma once

#include <optional>

#include "model/target.h"

namespace metric_bisect {

// The `nsys profile` command that records the same. Nothing if the target's command is none of those.
std::optional<Strings> matching_profile_command(const Target& target);

}  // namespace metric_bisect
