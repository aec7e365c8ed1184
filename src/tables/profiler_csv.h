#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tables/table.h"

namespace metric_bisect {

struct CsvReading {
  Table table;
  Strings problems;  // lines that look like damaged rows
};

// Reads ncu's details and raw pages, and nvprof's trace and summary. `run` labels the columns. Gives nothing
// if the text has no such table.
std::optional<CsvReading> read_profiler_csv(std::string_view text, const std::string& run);

// ncu's raw page adds hundreds of such columns, whatever was asked for.
bool describes_the_device(const std::string& column);

}  // namespace metric_bisect
