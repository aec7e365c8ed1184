// Values as profilers and spreadsheets print them, brought to plain decimals in base units.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace metric_bisect {

struct Quantity {
  std::string value;  // a plain decimal, other text as it was, or empty for n/a
  std::string unit;
};

// "4.2" in "Mbyte" gives 4200000 byte; "1.5GB/s" gives 1610612736 byte/second, as nvprof counts in 1024s.
Quantity to_base_units(std::string_view value, std::string_view unit, char decimal_mark);
// '.' or ',' if the value can be read in only one way, and otherwise 0.
char decimal_mark_of(std::string_view value);

// Nothing unless the text is a plain, finite decimal.
std::optional<double> to_number(std::string_view text);
std::string format_number(double number);

}  // namespace metric_bisect
