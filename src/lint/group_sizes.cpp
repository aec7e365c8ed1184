#include "lint/group_sizes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "model/metric_name.h"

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

// Fills one part after another with the sets, in their order.
void add_parts(const std::vector<Strings>& sets, const Consumer& consumer, ChipLibrary& library,
               const Target& target, std::vector<PlanGroup>& parts) {
  const auto fits = [&](const Strings& metrics) {
    return metrics.size() <= consumer.most_metrics && library.configure(target, metrics).succeeded_within(1);
  };
  for (const Strings& set : sets) {
    Strings larger = &set == sets.data() ? Strings{} : parts.back().metrics;
    append(larger, set);
    if (larger.size() > set.size() && fits(larger)) {
      parts.back().metrics = larger;
    } else if (fits(set)) {
      parts.push_back({set, 1});
    } else {
      throw UserError(fmt::format("{} cannot take these in one group: {}. Take some out of --keep-together.",
                                  consumer.title, abbreviate(set, 3)));
    }
    std::sort(parts.back().metrics.begin(), parts.back().metrics.end());
  }
}

}  // namespace

void split_groups_for(const Consumer& consumer, ChipLibrary& library, Report& report) {
  if (!report.plan) return;
  std::vector<PlanGroup> groups;
  for (const PlanGroup& group : report.plan->groups) {
    std::vector<Strings> sure;
    std::vector<Strings> doubtful;
    for (Strings& set : inseparable_sets(group.metrics, report.keep_together)) {
      const bool may_be_hidden =
          report.target.availability.empty() && std::any_of(set.begin(), set.end(), is_often_hidden);
      (may_be_hidden ? doubtful : sure).push_back(std::move(set));
    }
    if (group.metrics.size() <= consumer.most_metrics && (sure.empty() || doubtful.empty())) {
      groups.push_back(group);
    } else {
      add_parts(sure, consumer, library, report.target, groups);
      add_parts(doubtful, consumer, library, report.target, groups);
    }
  }
  report.plan->groups = std::move(groups);
}

}  // namespace metric_bisect
