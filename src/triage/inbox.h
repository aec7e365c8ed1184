#pragma once

#include <string>

#include "model/triage.h"
#include "rules/rule_base.h"

namespace metric_bisect {

// Explains each log, report and checkup at or under the paths. One file that cannot be read does not cost the
// others their answers. An empty platform gives the fixes of every one.
Inbox read_inbox(const Strings& paths, const RuleBase& rules, const std::string& platform);

// What the report found, and its tested fix, with no need of the report to read them.
LogExplanation explain_report(const std::string& path, const Report& report);
LogExplanation explain_checkup(const std::string& path, const Checkup& checkup);

}  // namespace metric_bisect
