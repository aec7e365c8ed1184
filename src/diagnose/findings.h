// Puts what the probes showed into findings and a plan.
#pragma once

#include "diagnose/inquiry.h"
#include "search/search.h"

namespace metric_bisect {

// For a failure that is not about particular metrics. Its evidence is every probe that showed it.
Finding finding_for(const Inquiry& inquiry, const Outcome& outcome);

// For metrics that each fail alone. It has no evidence yet.
Finding finding_for_bad_metrics(const Inquiry& inquiry, const Strings& names, const Outcome& outcome);

Finding finding_for_block(const Blocked& blocked, const RuleBase& rules);

// Nothing if no metric of the catalogue is likely to mean the same.
std::optional<Suggestion> suggest_name(const Catalog& catalog, const RuleBase& rules,
                                       const std::string& name);
// For each of these that the catalogue lacks, and that has a suggestion.
std::map<std::string, Suggestion> nearest_names(const Inquiry& inquiry, const Strings& names);

// Conflicts come first, then the metrics that fail alone. There is a plan if the solution is finished and has
// groups, which succeeded in `stage`.
Answer answer_of(const Inquiry& inquiry, const Solution& solution, Stage stage);

}  // namespace metric_bisect
