// Cuts a log down to what triage goes by, so that what nobody has looked at is not sent.
#pragma once

#include <string>

#include "rules/rule_base.h"

namespace metric_bisect {

// It keeps the profilers' own messages and the lines of the failures. Of a clue or a sign of success, which
// may stand in a command or a table, it keeps the words that the rule needs. The text must have plain line
// ends.
std::string excerpt_of(const RuleBase& rules, const std::string& log);

}  // namespace metric_bisect
