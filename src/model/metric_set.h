#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace metric_bisect {

// An item's position in a list that is sorted bytewise by spelling.
using Metric = std::uint32_t;
// Metrics in an order that matters to whoever holds them.
using MetricList = std::vector<Metric>;

// Ascending, with no repeats. That is the canonical order: the same in probes, the journal and the plan.
class MetricSet {
 public:
  using value_type = Metric;

  MetricSet() = default;
  explicit MetricSet(MetricList metrics);
  MetricSet(std::initializer_list<Metric> metrics) : MetricSet(MetricList(metrics)) {}

  const MetricList& list() const { return metrics_; }
  auto begin() const { return metrics_.begin(); }
  auto end() const { return metrics_.end(); }
  std::size_t size() const { return metrics_.size(); }
  bool empty() const { return metrics_.empty(); }
  Metric front() const { return metrics_.front(); }
  Metric back() const { return metrics_.back(); }
  Metric operator[](std::size_t index) const { return metrics_[index]; }

  bool contains(Metric metric) const;
  void insert(Metric metric);
  void erase(Metric metric);
  // The metric must come after all the others.
  void push_back(Metric metric);

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const MetricSet&) const = default;

 private:
  MetricList metrics_;
};

MetricSet first_metrics(std::size_t count);
MetricSet unite(const MetricSet& a, const MetricSet& b);
MetricSet subtract(const MetricSet& a, const MetricSet& b);
MetricSet intersect(const MetricSet& a, const MetricSet& b);
bool is_subset(const MetricSet& part, const MetricSet& whole);

// The elements from `begin` up to `end`.
MetricList slice(const MetricList& list, std::size_t begin, std::size_t end);
MetricSet slice(const MetricSet& set, std::size_t begin, std::size_t end);

std::vector<std::string> names_of(const MetricSet& set, const std::vector<std::string>& names);
// Positions of those of `wanted` that are in the sorted `names`.
MetricSet positions_of(const std::vector<std::string>& wanted, const std::vector<std::string>& names);

// A set as its runs of neighbours. A log of thousands of large sets stays small this way.
class MetricRanges {
 public:
  using Range = std::pair<Metric, Metric>;  // the first and the last

  MetricRanges() = default;
  explicit MetricRanges(const MetricSet& set);
  // From "0-57,60". Nothing if the text is malformed or reaches `bound`.
  static std::optional<MetricRanges> parse(std::string_view text, std::size_t bound);

  const std::vector<Range>& ranges() const { return ranges_; }
  std::size_t size() const;
  MetricSet expand() const;
  std::string text() const;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const MetricRanges&) const = default;

 private:
  std::vector<Range> ranges_;
};

// The first `count` of the list in a random order. It is done by hand because std::shuffle differs between
// libraries, and a journal must replay anywhere.
inline MetricList draw(MetricList list, std::size_t count, std::mt19937& random) {
  for (std::size_t i = 0; i < count; ++i) std::swap(list[i], list[i + random() % (list.size() - i)]);
  list.resize(count);
  return list;
}

inline MetricList shuffled(const MetricList& list) {
  std::mt19937 random(static_cast<std::uint32_t>(list.size()));
  return draw(list, list.size(), random);
}

}  // namespace metric_bisect
