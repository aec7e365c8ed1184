#pragma once

#include <string>
#include <string_view>

#include "rules/rule.h"

namespace metric_bisect {

// Throws a UserError that starts with the path and the line.
RuleSet parse_rule_file(std::string_view text, const std::string& path);

}  // namespace metric_bisect
