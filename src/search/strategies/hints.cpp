#include "search/strategies/hints.h"

#include <algorithm>
#include <map>

#include "model/metric_name.h"

namespace metric_bisect {
namespace {

constexpr std::string_view kNameSeparators = "_.:-/";
constexpr std::string_view kDigits = "0123456789";
// With smaller clusters, the representatives are most of the list.
constexpr std::size_t kLeastMeanClusterSize = 3;

// "lane12" gives "lane": a trailing number is a serial, not a kind.
std::string_view without_serial(std::string_view word) {
  return word.substr(0, word.find_last_not_of(kDigits) + 1);
}

std::string_view cluster_name(std::string_view name) {
  if (const auto unit = unit_of(name); !unit.empty()) return unit;
  const auto end = name.find_first_of(kNameSeparators);
  return end == std::string_view::npos ? without_serial(name) : name.substr(0, end);
}

Strings feature_names(std::string_view name) {
  const std::string cluster(cluster_name(name));
  Strings features = {"cluster " + cluster, "base " + std::string(base_of(name))};
  if (const auto family = family_of(name); !family.empty())
    features.push_back("family " + std::string(family));
  for (const auto& piece : split(name, kNameSeparators)) {
    const std::string word(without_serial(piece));
    if (word.empty() || word == cluster) continue;
    features.push_back(word);
    features.push_back(std::string(cluster).append("/").append(word));
  }
  return features;
}

}  // namespace

Hints::Hints(const Items& items, const MetricSet& device_level, Heuristics heuristics)
    : items_(items), heuristics_(std::move(heuristics)) {
  std::map<std::string_view, std::uint32_t> numbers;
  for (Metric metric = 0; metric < items.size(); ++metric) {
    const Item& item = items[metric];
    std::string_view key =
        item.kind == ItemKind::metric ? cluster_name(item.name) : kItemPrefixes.of(item.kind);
    if (device_level.contains(metric)) key = "device level";
    cluster_.push_back(numbers.try_emplace(key, numbers.size()).first->second);
    has_units_ = has_units_ || !unit_of(item.name).empty();
  }
}

std::vector<MetricList> Hints::clusters(const MetricSet& metrics) const {
  if (!uses(Heuristic::representatives)) return {};
  std::map<std::uint32_t, MetricList> by_number;
  for (const Metric metric : metrics) by_number[cluster_[metric]].push_back(metric);
  if (by_number.size() < 2 || by_number.size() * kLeastMeanClusterSize > metrics.size()) return {};

  std::vector<MetricList> result;
  for (auto& [number, members] : by_number) {
    std::stable_sort(members.begin(), members.end(),
                     [&](Metric a, Metric b) { return items_[a].name.size() < items_[b].name.size(); });
    result.push_back(std::move(members));
  }
  std::stable_sort(result.begin(), result.end(),
                   [](const auto& a, const auto& b) { return a.size() > b.size(); });
  return result;
}

void Hints::index_features() const {
  for (Metric metric = 0; metric < items_.size(); ++metric) {
    for (auto& name : feature_names(spelling_of(items_[metric]))) {
      const Feature feature =
          feature_numbers_.try_emplace(std::move(name), feature_numbers_.size()).first->second;
      if (feature == feature_members_.size()) feature_members_.emplace_back();
      MetricSet& members = feature_members_[feature];
      if (members.empty() || members.back() != metric) members.push_back(metric);
    }
  }
}

const std::vector<Hints::Feature>& Hints::features_of(Metric metric) const {
  if (feature_numbers_.empty()) index_features();
  const auto [entry, is_new] = features_.try_emplace(metric);
  if (is_new) {
    for (const auto& name : feature_names(spelling_of(items_[metric])))
      entry->second.push_back(feature_numbers_.at(name));
    entry->second = MetricSet(entry->second).list();
  }
  return entry->second;
}

}  // namespace metric_bisect
