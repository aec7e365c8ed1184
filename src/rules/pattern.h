// A rule's pattern is RE2 syntax, with one change: a space matches any run of white space, so that a message
// still matches where it was wrapped.
#pragma once

#include <re2/re2.h>

#include <string>
#include <string_view>

namespace metric_bisect {

std::string to_regex(std::string_view pattern);
RE2::Options pattern_options();
// Empty if the pattern is good.
std::string problem_with_pattern(std::string_view pattern);

}  // namespace metric_bisect
