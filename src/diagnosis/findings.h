// Puts what the probes showed into the report's words.
#pragma once

#include "model/catalog.h"
#include "model/report.h"
#include "rules/rule_base.h"
#include "search/search.h"

namespace metric_bisect {

// For a failure that is not about particular metrics. Its evidence is every probe that showed it.
Finding finding_for(const RuleBase& rules, const Report& report, const Outcome& outcome);

// Gives the finding the nearest real name for each of these that the catalogue lacks.
void suggest_names(const RuleBase& rules, const Catalog& catalog, const Strings& names, Finding& finding);

// Conflicts first, then one finding for each signature of the metrics that fail alone.
std::vector<Finding> findings_of(const Solution& solution, const RuleBase& rules, const Catalog& catalog,
                                 const Report& report);
// `stage` is where the groups passed. The solution must have groups.
Plan plan_of(const Solution& solution, std::string_view stage, const Report& report);
Strings notes_on(const Behaviour& behaviour);

}  // namespace metric_bisect
