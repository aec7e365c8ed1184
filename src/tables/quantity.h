// Values as profilers and spreadsheets print them, brought to plain decimals in base units.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace metric_bisect {

struct Quantity {
  std::string value;  // a plain decimal, other text as it was, or empty for n/a
  std::string unit;
};

// Converts the values of one unit. The plain ones take no regular expression, since there are millions.
class UnitConverter {
 public:
  UnitConverter(std::string_view unit, char decimal_mark);

  const std::string& base_unit() const { return scale_.unit; }
  // `unit` may be null. A value may carry a unit of its own, as nvprof's do.
  void convert(std::string_view value, std::string& converted, std::string* unit) const;

  struct Scale {
    std::string unit;
    int tens = 0;
    int kibis = 0;
  };

 private:
  bool convert_plain(std::string_view value, std::string& converted) const;

  std::string unit_;
  Scale scale_;
  char decimal_mark_;
};

// Gathers what values show about the decimal mark of the text that they are in.
class DecimalMarkVotes {
 public:
  void add(std::string_view value, std::string_view metric, std::string_view unit, std::size_t line);
  std::optional<char> mark() const;
  // Names a value such as 1.234, which the mark changes a thousandfold, if the text does not settle it.
  // Otherwise empty.
  std::string ambiguous_cell() const;

 private:
  // Each is by the decimal mark that it shows: a point, and then a comma.
  std::array<bool, 2> shown_{};
  std::string first_unclear_cell_;
};

// "4.2" in "Mbyte" gives 4200000 byte; "1.5GB/s" gives 1610612736 byte/second, as nvprof counts in 1024s.
Quantity to_base_units(std::string_view value, std::string_view unit, char decimal_mark);
// '.' or ',' if the value can be read in only one way, and otherwise 0.
char decimal_mark_of(std::string_view value);

// Nothing unless the text is a plain, finite decimal.
std::optional<double> to_number(std::string_view text);
std::string format_number(double number);
// CUPTI's name for a unit, as ncu spells it.
std::string as_ncu_unit(std::string_view unit);

}  // namespace metric_bisect
