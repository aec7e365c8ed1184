// What NVIDIA documents about chips and which profiler supports them. None of it steers the search.
#pragma once

#include <string>
#include <string_view>

#include "base/strings.h"

namespace metric_bisect {

// "GH100" for gh100, H100 or "NVIDIA H100 80GB HBM3". Any other name comes back in upper case.
std::string chip_named(std::string_view name);
// 90 for GH100; 0 if the chip is not known here.
int capability_of(std::string_view chip);
// The chip or product whose name is closest.
std::string nearest_chip(std::string_view name, const Strings& listed_chips);
// A sentence on which profilers collect metrics at this compute capability.
std::string who_supports(int capability);
// `version` starts with its numbers, as in 13.0 or 2025.3.1.
bool supports(std::string_view profiler, std::string_view version, int capability);

}  // namespace metric_bisect
