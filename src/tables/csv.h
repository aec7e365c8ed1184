// CSV among other text. A profiler mixes its log and the program's output into its CSV, so a record is one
// line, and a stray quote spoils that line alone: general CSV libraries would read on past it.
#pragma once

#include <string>
#include <string_view>

#include "base/strings.h"

namespace metric_bisect {

Strings split_record(std::string_view line, char separator);
// With its newline. A cell that a spreadsheet would run as a formula gets an apostrophe in front.
std::string format_record(const Strings& cells);

}  // namespace metric_bisect
