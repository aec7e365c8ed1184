#include "model/metric_set.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "base/strings.h"

namespace metric_bisect {

MetricSet to_set(MetricList metrics) {
  std::sort(metrics.begin(), metrics.end());
  metrics.erase(std::unique(metrics.begin(), metrics.end()), metrics.end());
  return metrics;
}

MetricSet first_metrics(std::size_t count) {
  MetricSet set(count);
  std::iota(set.begin(), set.end(), 0);
  return set;
}

MetricSet unite(const MetricSet& a, const MetricSet& b) {
  MetricSet result;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

MetricSet subtract(const MetricSet& a, const MetricSet& b) {
  MetricSet result;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

MetricSet intersect(const MetricSet& a, const MetricSet& b) {
  MetricSet result;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

bool has(const MetricSet& set, Metric metric) { return std::binary_search(set.begin(), set.end(), metric); }

bool is_subset(const MetricSet& part, const MetricSet& whole) {
  return std::all_of(part.begin(), part.end(), [&](Metric metric) { return has(whole, metric); });
}

MetricList slice(const MetricList& list, std::size_t begin, std::size_t end) {
  return {list.begin() + static_cast<std::ptrdiff_t>(begin), list.begin() + static_cast<std::ptrdiff_t>(end)};
}

Strings names_of(const MetricSet& set, const Strings& names) {
  Strings result;
  result.reserve(set.size());
  for (const Metric metric : set) result.push_back(names[metric]);
  return result;
}

MetricSet positions_of(const Strings& wanted, const Strings& names) {
  MetricList found;
  for (const auto& name : wanted) {
    const auto at = std::lower_bound(names.begin(), names.end(), name);
    if (at != names.end() && *at == name) found.push_back(static_cast<Metric>(at - names.begin()));
  }
  return to_set(std::move(found));
}

std::string to_ranges(const MetricSet& set) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < set.size(); first = ++last) {
    while (last + 1 < set.size() && set[last + 1] == set[last] + 1) ++last;
    if (first > 0) text += ',';
    text += std::to_string(set[first]);
    if (last > first) text.append(1, '-').append(std::to_string(set[last]));
  }
  return text;
}

std::optional<MetricSet> from_ranges(std::string_view text, std::size_t bound) {
  MetricSet set;
  for (const auto& range : split(text, ",")) {
    const auto dash = range.find('-');
    const auto first = parse_integer(range.substr(0, dash));
    const auto last = dash == std::string::npos ? first : parse_integer(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= static_cast<std::int64_t>(bound)) return std::nullopt;
    if (!set.empty() && *first <= set.back()) return std::nullopt;
    for (auto metric = *first; metric <= *last; ++metric) set.push_back(static_cast<Metric>(metric));
  }
  return set;
}

}  // namespace metric_bisect
