#pragma once

#include <string>

#include "model/report.h"
#include "rules/rule_base.h"

namespace metric_bisect {

// A failure in plain words, with fixes for the platform, or for every platform if it is empty.
Finding explain_outcome(const RuleBase& rules, const Outcome& outcome, const Setting& setting);

// What is wrong with each rule's own examples. Empty if they all hold.
Strings check_examples(const RuleBase& rules);

}  // namespace metric_bisect
