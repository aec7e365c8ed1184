#include "tables/quantity.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>

#include "base/strings.h"

namespace metric_bisect {
namespace {

using Scale = UnitConverter::Scale;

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

constexpr auto is_digit = [](char character) { return character >= '0' && character <= '9'; };

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

// The points and commas in a number. All zero for other text.
struct NumberForm {
  std::size_t marks = 0;
  char last_mark = 0;
  std::size_t digits_after = 0;
  bool has_both_marks = false;
  bool could_be_grouped = false;  // as 1,234 could, and 0,234 or 1234,567 could not
};

NumberForm form_of(std::string_view value) {
  if (value.starts_with('-')) value.remove_prefix(1);
  if (value.empty() || !is_digit(value.front())) return {};
  NumberForm form;
  std::size_t at = 0;
  for (; at < value.size() && (is_digit(value[at]) || value[at] == '.' || value[at] == ','); ++at) {
    if (is_digit(value[at])) {
      ++form.digits_after;
      continue;
    }
    form.has_both_marks = form.has_both_marks || (form.marks > 0 && form.last_mark != value[at]);
    form.could_be_grouped = form.digits_after <= 3 && value.front() != '0';
    form.last_mark = value[at];
    form.digits_after = 0;
    ++form.marks;
  }
  form.could_be_grouped = form.could_be_grouped && form.digits_after == 3;
  if (form.digits_after == 0) return {};
  if (at == value.size()) return form;
  static const RE2 exponent_and_unit(R"((?:[eE][-+]?\d+)?[%A-Za-z/]*)");
  return RE2::FullMatch({value.data() + at, value.size() - at}, exponent_and_unit) ? form : NumberForm{};
}

// A count has no fraction.
bool is_count(std::string_view metric, std::string_view unit) {
  constexpr std::array<std::string_view, 11> kUnits = {
      "byte", "ns", "nsecond", "cycle", "inst", "sector", "request", "warp", "thread", "block", "byte/block"};
  static const RE2 mean(R"((?i)avg|average|(?:\b|_)ratio|\.per_|achieved|active|eligible)", RE2::Latin1);
  const bool is_whole_kind = metric.ends_with(".sum") || metric.ends_with(".max") || metric.ends_with(".min");
  if (unit.empty())
    return metric == "launch__grid_size" || metric == "launch__block_size" || metric.ends_with(": Grid Size");
  return std::find(kUnits.begin(), kUnits.end(), unit) != kUnits.end() &&
         (is_whole_kind || !RE2::PartialMatch({metric.data(), metric.size()}, mean));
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
  // ncu follows the total of an instanced metric with each instance's value, or with their number.
  static const RE2 instanced(R"((-?[\d.,' ]*\d) (?:\(.*\)|\{\d+\}))", RE2::Latin1);
  if (re2::StringPiece total; RE2::FullMatch({value.data(), value.size()}, instanced, &total))
    value = {total.data(), total.size()};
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

UnitConverter::UnitConverter(std::string_view unit, char decimal_mark)
    : unit_(unit), scale_(scale_of(unit)), decimal_mark_(decimal_mark) {}

void UnitConverter::convert(std::string_view value, std::string& converted, std::string* unit) const {
  if (value.empty()) return converted.clear();
  if (convert_plain(value, converted)) {
    if (unit != nullptr) *unit = scale_.unit;
    return;
  }
  Quantity quantity = to_base_units(value, unit_, decimal_mark_);
  converted = std::move(quantity.value);
  if (unit != nullptr) *unit = std::move(quantity.unit);
}

// Digits, perhaps in groups of three, and perhaps with a fraction.
bool UnitConverter::convert_plain(std::string_view value, std::string& converted) const {
  if (scale_.kibis != 0) return false;
  const char grouping_mark = decimal_mark_ == ',' ? '.' : ',';
  converted.clear();
  std::size_t at = 0;
  std::size_t in_group = 0;
  bool grouped = false;
  for (; at < value.size() && value[at] != decimal_mark_; ++at) {
    if (is_digit(value[at])) {
      converted += value[at];
      ++in_group;
      continue;
    }
    if (value[at] != grouping_mark || in_group == 0 || in_group > 3 || (grouped && in_group != 3))
      return false;
    grouped = true;
    in_group = 0;
  }
  const std::string_view fraction = value.substr(std::min(at + 1, value.size()));
  if (in_group == 0 || (grouped && in_group != 3) || !std::all_of(fraction.begin(), fraction.end(), is_digit))
    return false;

  if (scale_.tens != 0 || (converted.size() > 1 && converted.front() == '0')) {
    converted = shift_point(converted, std::string(fraction), scale_.tens);
  } else if (const std::size_t length = fraction.find_last_not_of('0') + 1; length > 0) {
    converted.append(1, '.').append(fraction.substr(0, length));
  }
  return true;
}

char decimal_mark_of(std::string_view value) {
  const NumberForm form = form_of(value);
  if (form.last_mark == 0) return 0;
  if (form.has_both_marks) return form.last_mark;
  if (form.marks > 1) return form.digits_after == 3 ? other_mark(form.last_mark) : '\0';
  return form.could_be_grouped ? '\0' : form.last_mark;
}

void DecimalMarkVotes::add(std::string_view value, std::string_view metric, std::string_view unit,
                           std::size_t line) {
  const auto show = [&](char mark) { shown_.at(mark == '.' ? 0 : 1) = true; };
  if (const char mark = decimal_mark_of(value); mark != 0) return show(mark);
  const NumberForm form = form_of(value);
  if (form.marks != 1) return;
  if (first_unclear_cell_.empty())
    first_unclear_cell_ = fmt::format("{} in {} (row {})", value, metric, line);
  if (!shown_.at(form.last_mark == '.' ? 1 : 0) && is_count(metric, unit)) show(other_mark(form.last_mark));
}

std::optional<char> DecimalMarkVotes::mark() const {
  if (shown_[0] == shown_[1]) return std::nullopt;
  return shown_[0] ? '.' : ',';
}

std::string DecimalMarkVotes::ambiguous_cell() const {
  if (mark()) return {};
  return first_unclear_cell_.empty() && shown_[0] ? "a number, since it has numbers of both forms,"
                                                  : first_unclear_cell_;
}

std::optional<double> to_number(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789.-+e") != std::string_view::npos) return std::nullopt;
  const std::string terminated(text);
  char* end = nullptr;
  const double number = std::strtod(terminated.c_str(), &end);
  return *end == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::string as_ncu_unit(std::string_view unit) {
  static const std::map<std::string, std::string> spellings{
      {"nanosecond", "ns"}, {"percent", "%"}, {"instruction", "inst"}, {"unitless", ""}};
  Strings parts;
  for (const auto& part : split(unit, "/")) {
    // CUPTI says whose cycles or sectors they are, as in gpc_cycle and l2_sector.
    const std::string word = part.substr(part.rfind('_') + 1);
    const bool is_qualified =
        word == "cycle" || word == "sector" || word == "request" || word == "instruction";
    const std::string& plain = is_qualified ? word : part;
    parts.push_back(spellings.contains(plain) ? spellings.at(plain) : plain);
  }
  return join(parts, "/");
}

std::string format_number(double number) {
  constexpr double kLargestExactInteger = 9e15;
  if (number != std::floor(number)) return fmt::format("{}", number);
  if (std::abs(number) < kLargestExactInteger) return std::to_string(static_cast<std::int64_t>(number));
  return fmt::format("{:.0f}", number);
}

}  // namespace metric_bisect
