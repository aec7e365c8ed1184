// What NVIDIA documents about chips and which profiler supports them. None of it steers the search.
#pragma once

#include <string>
#include <string_view>

#include "base/strings.h"
#include "model/message.h"

namespace metric_bisect {

// "GH100" for gh100, H100 or "NVIDIA H100 80GB HBM3". Any other name comes back in upper case.
// Throws a UserError for a name that several chips have.
std::string chip_named(std::string_view name);
// 90 for GH100; 0 if the chip is not known here.
int capability_of(std::string_view chip);
// The chip or product whose name is one letter away, or empty.
std::string nearest_chip(std::string_view name, const Strings& listed_chips);
// Which profilers collect metrics at this compute capability.
Message who_supports(int capability);

}  // namespace metric_bisect
