// For a terminal. Nothing that comes out can move its cursor or change its colours.
#pragma once

#include <string>
#include <vector>

#include "model/triage.h"

namespace metric_bisect {

// `path` is where the report is saved, or empty.
std::string to_text(const Report& report, const std::string& path);
std::string to_text(const std::vector<LogExplanation>& logs);
std::string to_text(const Checkup& checkup);

// Aligned columns.
std::string format_rows(const std::vector<Strings>& rows, std::string_view indent);

}  // namespace metric_bisect
