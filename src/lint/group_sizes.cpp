#include "lint/group_sizes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace metric_bisect {
namespace {

// The group's metrics, in the smallest sets that --keep-together allows.
std::vector<Strings> inseparable_sets(const Strings& metrics, const std::vector<Strings>& keep_together) {
  std::vector<Strings> sets;
  for (const auto& metric : metrics) sets.push_back({metric});
  for (const Strings& together : keep_together) {
    const auto is_apart = [&](const Strings& set) {
      return std::find_first_of(set.begin(), set.end(), together.begin(), together.end()) == set.end();
    };
    const auto touched = std::stable_partition(sets.begin(), sets.end(), is_apart);
    Strings joined;
    for (auto set = touched; set != sets.end(); ++set) append(joined, *set);
    sets.erase(touched, sets.end());
    if (!joined.empty()) sets.insert(sets.begin(), joined);
  }
  return sets;
}

}  // namespace

void split_large_groups(const Consumer& consumer, ChipLibrary& library, Report& report) {
  if (!report.plan) return;
  std::vector<PlanGroup> groups;
  for (const PlanGroup& group : report.plan->groups) {
    if (group.metrics.size() <= consumer.most_metrics) {
      groups.push_back(group);
      continue;
    }
    const auto fits = [&](const Strings& metrics) {
      return metrics.size() <= consumer.most_metrics &&
             library.configure(report.target, metrics).succeeded_within(1);
    };
    groups.push_back({{}, 1});
    for (const Strings& set : inseparable_sets(group.metrics, report.keep_together)) {
      Strings larger = groups.back().metrics;
      append(larger, set);
      if (fits(larger)) {
        groups.back().metrics = larger;
      } else if (fits(set)) {
        groups.push_back({set, 1});
      } else {
        throw UserError(
            fmt::format("{} takes one pass and {} in a group, so it cannot keep these together: {}. Take "
                        "some out of --keep-together.",
                        consumer.title, count_of(consumer.most_metrics, "metric"), abbreviate(set, 3)));
      }
      std::sort(groups.back().metrics.begin(), groups.back().metrics.end());
    }
  }
  report.plan->groups = std::move(groups);
}

}  // namespace metric_bisect
