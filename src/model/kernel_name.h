#pragma once

#include <vector>

#include "model/launches.h"

namespace metric_bisect {

// "scale" for "void ns::scale<float>(float*)". The kernel filters of ncu and nvprof go by this name.
std::string function_name(std::string_view kernel);
// The function's name with the first template argument that says something, as in "scale<float>", for people
// to read.
std::string short_name(std::string_view kernel);
// Each once, in the order of the kernels.
Strings function_names(const std::vector<KernelSummary>& kernels);
// Of the kernels with these function names, or of all if there are no names.
std::uint64_t launches_of(const std::vector<KernelSummary>& kernels, const Strings& functions = {});

// The numbered list that ncu prints when its filter matches no kernel.
Strings available_kernels(std::string_view log);

// "a|b", with each name's own special characters escaped.
std::string any_of_pattern(const Strings& functions);
// Finds one of these function names in a kernel's whole name.
std::string whole_name_pattern(const Strings& functions);

}  // namespace metric_bisect
