#include "model/metric_set.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "base/invariant.h"
#include "base/strings.h"

namespace metric_bisect {

MetricSet::MetricSet(MetricList metrics) : metrics_(std::move(metrics)) {
  if (!std::is_sorted(metrics_.begin(), metrics_.end())) std::sort(metrics_.begin(), metrics_.end());
  metrics_.erase(std::unique(metrics_.begin(), metrics_.end()), metrics_.end());
}

bool MetricSet::contains(Metric metric) const { return std::binary_search(begin(), end(), metric); }

void MetricSet::insert(Metric metric) {
  const auto place = std::lower_bound(begin(), end(), metric);
  if (place == end() || *place != metric) metrics_.insert(place, metric);
}

void MetricSet::erase(Metric metric) { std::erase(metrics_, metric); }

void MetricSet::push_back(Metric metric) {
  INVARIANT(empty() || back() < metric);
  metrics_.push_back(metric);
}

MetricSet first_metrics(std::size_t count) {
  MetricList all(count);
  std::iota(all.begin(), all.end(), 0);
  return MetricSet(std::move(all));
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

bool is_subset(const MetricSet& part, const MetricSet& whole) {
  return std::all_of(part.begin(), part.end(), [&](Metric metric) { return whole.contains(metric); });
}

MetricList slice(const MetricList& list, std::size_t begin, std::size_t end) {
  return {list.begin() + static_cast<std::ptrdiff_t>(begin), list.begin() + static_cast<std::ptrdiff_t>(end)};
}

MetricSet slice(const MetricSet& set, std::size_t begin, std::size_t end) {
  return MetricSet(slice(set.list(), begin, end));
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
  return MetricSet(std::move(found));
}

MetricRanges::MetricRanges(const MetricSet& set) {
  for (const Metric metric : set) {
    if (ranges_.empty() || ranges_.back().second + 1 != metric) ranges_.emplace_back(metric, metric);
    ranges_.back().second = metric;
  }
  ranges_.shrink_to_fit();
}

std::optional<MetricRanges> MetricRanges::parse(std::string_view text, std::size_t bound) {
  MetricRanges parsed;
  for (const std::string_view range : split_views(text, ",")) {
    const auto dash = range.find('-');
    const auto first = parse_integer(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_integer(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= static_cast<std::int64_t>(bound)) return std::nullopt;
    if (!parsed.ranges_.empty() && *first <= parsed.ranges_.back().second) return std::nullopt;
    parsed.ranges_.emplace_back(static_cast<Metric>(*first), static_cast<Metric>(*last));
  }
  return parsed;
}

std::size_t MetricRanges::size() const {
  std::size_t count = 0;
  for (const auto& [first, last] : ranges_) count += last - first + 1;
  return count;
}

MetricSet MetricRanges::expand() const {
  MetricSet set;
  for (const auto& [first, last] : ranges_) {
    for (Metric metric = first; metric <= last; ++metric) set.push_back(metric);
  }
  return set;
}

std::string MetricRanges::text() const {
  std::string text;
  for (const auto& [first, last] : ranges_) {
    if (!text.empty()) text += ',';
    text += std::to_string(first);
    if (last > first) text.append(1, '-').append(std::to_string(last));
  }
  return text;
}

}  // namespace metric_bisect
