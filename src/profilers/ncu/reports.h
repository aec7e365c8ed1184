// ncu's own report files, which only its programs can read.
#pragma once

#include "profilers/profiler.h"

namespace metric_bisect {

bool is_ncu_report(const std::string& path);
// Gives `sink` the report's raw page as CSV. `chosen_ncu` may be empty. Throws a UserError.
void export_ncu_report(const std::string& path, const std::string& chosen_ncu, const Tools& tools,
                       const OutputSink& sink);
// Joins the reports into `merged`, if this ncu comes with a tool for that. Returns whether it did.
bool merge_ncu_reports(const Strings& reports, const std::string& merged, const std::string& ncu,
                       const Tools& tools);

}  // namespace metric_bisect
