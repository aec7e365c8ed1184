#include "model/host_list.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cstdint>
#include <map>
#include <set>
#include <tuple>

namespace metric_bisect {
namespace {

constexpr std::size_t kMostHosts = 100'000;

// "08-10,7" gives 08, 09, 10 and 7.
Strings expand_numbers(const std::string& ranges) {
  Strings numbers;
  for (const auto& range : split(ranges, ",")) {
    std::string first;
    std::string last;
    if (!RE2::FullMatch(range, R"((\d{1,9})(?:-(\d{1,9}))?)", &first, &last)) return {};
    const std::int64_t end = parse_integer(last.empty() ? first : last).value_or(0);
    for (std::int64_t number = parse_integer(first).value_or(0); number <= end; ++number) {
      if (numbers.size() == kMostHosts) return {};
      numbers.push_back(fmt::format("{:0{}}", number, first.size()));
    }
  }
  return numbers;
}

std::string compress_numbers(const std::set<std::int64_t>& numbers, std::size_t width) {
  Strings ranges;
  for (auto first = numbers.begin(); first != numbers.end();) {
    std::int64_t last = *first;
    while (numbers.contains(last + 1)) ++last;
    ranges.push_back(last == *first ? fmt::format("{:0{}}", last, width)
                                    : fmt::format("{0:0{2}}-{1:0{2}}", *first, last, width));
    first = numbers.upper_bound(last);
  }
  return numbers.size() == 1 ? ranges[0] : "[" + join(ranges, ",") + "]";
}

}  // namespace

Strings expand_hosts(std::string_view list) {
  static const RE2 part(R"(([\w.-]+)|\[([\d,-]+)\])");
  Strings hosts;
  re2::StringPiece rest(list.data(), list.size());
  do {
    Strings names{""};
    for (std::string text, ranges; RE2::Consume(&rest, part, &text, &ranges);) {
      const Strings endings = ranges.empty() ? Strings{text} : expand_numbers(ranges);
      if (hosts.size() + names.size() * endings.size() > kMostHosts) return {};
      Strings longer;
      for (const auto& name : names) {
        for (const auto& ending : endings) longer.push_back(name + ending);
      }
      names = std::move(longer);
    }
    if (names.empty() || names[0].empty()) return {};
    append(hosts, names);
  } while (RE2::Consume(&rest, ","));
  return rest.empty() ? hosts : Strings{};
}

std::string compress_hosts(const Strings& hosts) {
  // The last number of the first label varies, as in rack1-gpu07.site2.
  static const RE2 numbered(R"(((?:[^.]*[^.\d])?)(\d{1,9})([^.\d]*(?:\..*)?))", RE2::Latin1);
  // By the text before the number, the text after it, and its digits.
  std::map<std::tuple<std::string, std::string, std::size_t>, std::set<std::int64_t>> families;
  for (const auto& host : hosts) {
    std::string before;
    std::string digits;
    std::string after;
    if (RE2::FullMatch(host, numbered, &before, &digits, &after)) {
      families[{before, after, digits.size()}].insert(parse_integer(digits).value_or(0));
    } else {
      families[{host, "", 0}];
    }
  }
  Strings parts;
  for (const auto& [family, numbers] : families) {
    const auto& [before, after, width] = family;
    parts.push_back(numbers.empty() ? before : before + compress_numbers(numbers, width) + after);
  }
  return join(parts, ",");
}

}  // namespace metric_bisect
