#include "tables/quantity.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

#include "base/strings.h"

namespace metric_bisect {
namespace {

struct Scale {
  std::string unit;
  int tens = 0;
  int kibis = 0;
};

Scale scale_of_word(const std::string& word) {
  static const std::map<std::string, int> tens{{"n", -9}, {"u", -6}, {"\u00b5", -6}, {"m", -3},
                                               {"", 0},   {"K", 3},  {"k", 3},       {"M", 6},
                                               {"G", 9},  {"T", 12}, {"P", 15}};
  static const RE2 decimal(
      "(n|u|\u00b5|m|K|k|M|G|T|P|)(byte|second|s|[Hh]z|cycle|inst|sector|request|warp|thread|block)");
  static const RE2 binary("(K|M|G|T|)(?:i?B|ibyte)");
  std::string prefix;
  std::string base;
  if (RE2::FullMatch(word, binary, &prefix)) return {.unit = "byte", .kibis = tens.at(prefix) / 3};
  if (!RE2::FullMatch(word, decimal, &prefix, &base)) return {.unit = word};
  return {.unit = base == "s" ? "second" : lower(base), .tens = tens.at(prefix)};
}

// Times come out in nanoseconds, as ncu and CUPTI count them, and rates per second.
Scale scale_of(std::string_view unit) {
  const std::size_t slash = unit.find('/');
  Scale scale = scale_of_word(std::string(unit.substr(0, slash)));
  if (slash == std::string_view::npos)
    return scale.unit == "second" ? Scale{.unit = "ns", .tens = scale.tens + 9} : scale;
  const Scale per = scale_of_word(std::string(unit.substr(slash + 1)));
  return {
      .unit = scale.unit + "/" + per.unit, .tens = scale.tens - per.tens, .kibis = scale.kibis - per.kibis};
}

// Moves the point in the digits themselves, since counters exceed what a double holds exactly.
std::string shift_point(std::string whole, const std::string& fraction, int places) {
  const auto point = static_cast<std::ptrdiff_t>(whole.size()) + places;
  std::string digits = std::move(whole) + fraction;
  if (point < 1) digits.insert(0, static_cast<std::size_t>(1 - point), '0');
  const auto length = static_cast<std::size_t>(std::max<std::ptrdiff_t>(point, 1));
  digits.resize(std::max(digits.size(), length), '0');
  digits.insert(length, 1, '.');
  digits.erase(0, std::min(digits.find_first_not_of('0'), length - 1));
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.back() == '.') digits.pop_back();
  return digits;
}

bool is_missing(std::string_view value) {
  static const Strings words{"",        "n/a",     "#n/a",       "nan",      "-nan",
                             "(!) n/a", "(!) nan", "<overflow>", "<invalid>"};
  return value.size() <= 10 && contains(words, lower(value));
}

}  // namespace

Quantity to_base_units(std::string_view value, std::string_view unit, char decimal_mark) {
  static const RE2 with_point(
      R"(([-+]?)(\d{1,3}(?:[, ']\d{2,3})*[, ']\d{3}|\d+)(?:\.(\d*))?(?:[eE]([-+]?\d{1,2}))? ?(%|[KMGT]?B(?:/s)?|[num]?s|))");
  static const RE2 with_comma(
      R"(([-+]?)(\d{1,3}(?:[. ']\d{3})+|\d+)(?:,(\d*))?(?:[eE]([-+]?\d{1,2}))? ?(%|[KMGT]?B(?:/s)?|[num]?s|))");
  if (is_missing(value)) return {.unit = scale_of(unit).unit};
  std::string sign;
  std::string whole;
  std::string fraction;
  std::string exponent;
  std::string attached_unit;
  if (!RE2::FullMatch({value.data(), value.size()}, decimal_mark == ',' ? with_comma : with_point, &sign,
                      &whole, &fraction, &exponent, &attached_unit)) {
    return {std::string(value), std::string(unit)};
  }
  const Scale scale = scale_of(attached_unit.empty() ? unit : attached_unit);
  std::erase_if(whole, [](char digit) { return digit < '0' || digit > '9'; });
  std::string number =
      shift_point(whole, fraction, scale.tens + static_cast<int>(std::strtol(exponent.c_str(), nullptr, 10)));
  if (sign == "-") number.insert(0, sign);
  if (const auto parsed = to_number(number); parsed && scale.kibis != 0)
    number = format_number(std::ldexp(*parsed, 10 * scale.kibis));
  return {number, scale.unit};
}

char decimal_mark_of(std::string_view value) {
  static const RE2 point(
      R"(-?(?:\d+(?:,\d{2,3}){2,}|[\d,]+\.(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+,[\d,]+)\.\d+)(?:[eE][-+]?\d+)?[%A-Za-z/]*)");
  static const RE2 comma(
      R"(-?(?:\d+(?:\.\d{3}){2,}|[\d. ]+,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+\.[\d.]+),\d+)(?:[eE][-+]?\d+)?[%A-Za-z/]*)");
  const re2::StringPiece text(value.data(), value.size());
  if (RE2::FullMatch(text, point)) return '.';
  return RE2::FullMatch(text, comma) ? ',' : '\0';
}

std::optional<double> to_number(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789.-+e") != std::string_view::npos) return std::nullopt;
  const std::string terminated(text);
  char* end = nullptr;
  const double number = std::strtod(terminated.c_str(), &end);
  return *end == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::string format_number(double number) {
  return number == std::floor(number) ? fmt::format("{:.0f}", number) : fmt::format("{}", number);
}

}  // namespace metric_bisect
