#include "search/hints.h"

#include <algorithm>
#include <map>

#include "model/metric_name.h"

namespace metric_bisect {
namespace {

constexpr std::string_view kSeparators = "_.:-/";
constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kLeastMeanClusterSize = 3;

// "lane12" gives "lane": a trailing number is a serial, not a kind.
std::string_view without_serial(std::string_view word) {
  return word.substr(0, word.find_last_not_of(kDigits) + 1);
}

std::string_view cluster_name(std::string_view name) {
  if (const auto unit = unit_of(name); !unit.empty()) return unit;
  const auto end = name.find_first_of(kSeparators);
  return end == std::string_view::npos ? without_serial(name) : name.substr(0, end);
}

Strings feature_names(std::string_view name) {
  const std::string cluster(cluster_name(name));
  Strings features = {"cluster " + cluster, "base " + std::string(base_of(name))};
  if (const auto family = family_of(name); !family.empty())
    features.push_back("family " + std::string(family));
  for (const auto& piece : split(name, kSeparators)) {
    const std::string word(without_serial(piece));
    if (word.empty() || word == cluster) continue;
    features.push_back(word);
    features.push_back(std::string(cluster).append("/").append(word));
  }
  return features;
}

}  // namespace

Hints::Hints(const Strings& names, const MetricSet& device_level) : names_(names) {
  std::map<std::string_view, std::uint32_t> numbers;
  for (Metric metric = 0; metric < names.size(); ++metric) {
    const auto key = has(device_level, metric) ? "device level" : cluster_name(names[metric]);
    cluster_.push_back(numbers.try_emplace(key, numbers.size()).first->second);
    has_units_ = has_units_ || !unit_of(names[metric]).empty();
  }
}

std::vector<MetricList> Hints::clusters(const MetricSet& metrics) const {
  std::map<std::uint32_t, MetricList> by_number;
  for (const Metric metric : metrics) by_number[cluster_[metric]].push_back(metric);
  if (by_number.size() < 2 || by_number.size() * kLeastMeanClusterSize > metrics.size()) return {};

  std::vector<MetricList> result;
  for (auto& [number, members] : by_number) {
    std::stable_sort(members.begin(), members.end(),
                     [&](Metric a, Metric b) { return names_[a].size() < names_[b].size(); });
    result.push_back(std::move(members));
  }
  std::stable_sort(result.begin(), result.end(),
                   [](const auto& a, const auto& b) { return a.size() > b.size(); });
  return result;
}

void Hints::index_features() const {
  for (Metric metric = 0; metric < names_.size(); ++metric) {
    for (auto& name : feature_names(names_[metric])) {
      const Feature feature =
          feature_numbers_.try_emplace(std::move(name), feature_numbers_.size()).first->second;
      if (feature == feature_members_.size()) feature_members_.emplace_back();
      MetricSet& members = feature_members_[feature];
      if (members.empty() || members.back() != metric) members.push_back(metric);
    }
  }
  for (MetricSet& members : feature_members_) members.shrink_to_fit();
}

const std::vector<Hints::Feature>& Hints::features_of(Metric metric) const {
  if (feature_numbers_.empty()) index_features();
  const auto [entry, is_new] = features_.try_emplace(metric);
  if (is_new) {
    for (const auto& name : feature_names(names_[metric])) entry->second.push_back(feature_numbers_.at(name));
    entry->second = to_set(entry->second);
  }
  return entry->second;
}

MetricSet Hints::suspects(const Outcome& outcome, const MetricSet& among) const {
  return intersect(positions_of(outcome.suspects, names_), among);
}

}  // namespace metric_bisect
