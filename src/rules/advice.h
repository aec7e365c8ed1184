#pragma once

#include <string>
#include <vector>

#include "model/report.h"
#include "rules/classifier.h"
#include "rules/rule_base.h"

namespace metric_bisect {

// A failure in plain words, with fixes for the platform, or for every platform if it is empty.
Finding explain_outcome(const RuleBase& rules, const Outcome& outcome, const Setting& setting);

// Fills in what is not known yet.
Setting setting_from(const std::vector<Match>& clues, Setting known);
// Adds what the other lines of a log say about its root cause. Their fixes come first.
void add_clues(const std::vector<Match>& clues, Finding& finding);

// What is wrong with each rule's own examples. Empty if they all hold.
Strings check_examples(const RuleBase& rules);

}  // namespace metric_bisect
