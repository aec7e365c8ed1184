#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace metric_bisect {

// A position in a list of names that is sorted bytewise.
using Metric = std::uint32_t;
// Ascending, with no repeats. That is the canonical order: the same in probes, the journal and the plan.
using MetricSet = std::vector<Metric>;
// Metrics in an order that matters to whoever holds them.
using MetricList = std::vector<Metric>;

MetricSet to_set(MetricList metrics);
MetricSet first_metrics(std::size_t count);
MetricSet unite(const MetricSet& a, const MetricSet& b);
MetricSet subtract(const MetricSet& a, const MetricSet& b);
MetricSet intersect(const MetricSet& a, const MetricSet& b);
bool has(const MetricSet& set, Metric metric);
bool is_subset(const MetricSet& part, const MetricSet& whole);
// The elements from `begin` up to `end`.
MetricList slice(const MetricList& list, std::size_t begin, std::size_t end);

std::vector<std::string> names_of(const MetricSet& set, const std::vector<std::string>& names);
// Positions of those of `wanted` that are in the sorted `names`.
MetricSet positions_of(const std::vector<std::string>& wanted, const std::vector<std::string>& names);

// "0-57,60"
std::string to_ranges(const MetricSet& set);
// Nothing if the text is malformed or reaches `bound`.
std::optional<MetricSet> from_ranges(std::string_view text, std::size_t bound);

}  // namespace metric_bisect
