// Metric lists as people give them.
#pragma once

#include <string_view>

#include "base/strings.h"

namespace metric_bisect {

// The names in typed or pasted text, in order, split at commas, semicolons and white space.
Strings parse_pasted_names(std::string_view text);
// The names in a file: a list with # comments and perhaps a title, or a table saved from --query-metrics.
Strings parse_list_file(std::string_view text);
// Turns no-break spaces and curly quotes into plain ones, and drops characters that have no width.
std::string without_invisibles(std::string_view text);

}  // namespace metric_bisect
