// The JSON documents that the commands print and read. schemas/ has a schema for each.
#pragma once

#include <string>
#include <string_view>

#include "model/metric_details.h"
#include "model/report.h"
#include "tables/table_csv.h"

namespace metric_bisect {

std::string report_to_json(const Report& report);
// One for each of several chips.
std::string reports_to_json(const std::vector<Report>& reports);
// A report's page holds its JSON after this.
constexpr std::string_view kReportInPage = R"(<script id="report" type="application/json">)";
// Both take the JSON or the page, and throw a UserError for anything but a whole, consistent report.
Report parse_report(std::string_view text, const std::string& path);
Report load_report(const std::string& path);

// A row at a time, since a table's JSON takes many times the memory that the table does.
void write_json(const Merged& merged, TableKind kind, const ByteSink& sink);
// Gives the sink the same table as CSV, and returns its problems.
Strings table_json_to_csv(std::string_view text, const std::string& path, const ByteSink& sink);
// `what` is "metrics" or "chips".
std::string list_to_json(std::string_view what, const Strings& names,
                         const std::vector<MetricDetails>& details);
std::string port_to_json(const PortedList& list);

}  // namespace metric_bisect
