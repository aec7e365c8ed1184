// For a terminal. No text from a report can move its cursor or change its colours.
#pragma once

#include <string>
#include <vector>

#include "model/metric_details.h"
#include "report/screen.h"
#include "report/wording.h"

namespace metric_bisect {

// `path` is where the report is saved, or empty.
std::string to_text(const Report& report, const std::string& path, const Screen& screen = {});
// `path` is where the new list was written, or empty.
std::string to_text(const PortedList& list, const std::string& path, const Screen& screen = {});

std::string format_headline(const std::string& sentence, bool is_good, const Screen& screen);
std::string format_passages(const std::vector<Passage>& all, const Screen& screen);
// Aligned columns.
std::string format_rows(const std::vector<Strings>& rows, std::string_view indent);

}  // namespace metric_bisect
