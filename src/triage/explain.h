#pragma once

#include <string>

#include "model/triage.h"
#include "rules/rule_base.h"

namespace metric_bisect {

// `path` is "-" for standard input. An empty platform gives the fixes of every one.
LogExplanation explain_log(const std::string& path, const RuleBase& rules, const std::string& platform);

}  // namespace metric_bisect
