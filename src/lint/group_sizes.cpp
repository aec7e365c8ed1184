#include "lint/group_sizes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace metric_bisect {
namespace {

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
    const InseparableSets sets = inseparable_sets(group, report);
    if (group.metrics.size() <= consumer.most_metrics && !sets.are_mixed()) {
      groups.push_back(group);
    } else {
      add_parts(sets.sure, consumer, library, report.target, groups);
      add_parts(sets.doubtful, consumer, library, report.target, groups);
    }
  }
  report.plan->groups = std::move(groups);
}

}  // namespace metric_bisect
