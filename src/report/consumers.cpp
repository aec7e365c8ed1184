#include "report/consumers.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "model/metric_name.h"
#include "report/groups.h"

namespace metric_bisect {
namespace {

// "avg.per_second"
std::string suffix_without_dot(const std::string& metric) {
  return metric.substr(std::min(base_of(metric).size() + 1, metric.size()));
}

std::string papis_objection(const std::string& metric) {
  return unit_of(metric) == "ctc" ? "PAPI has no events of the chip-to-chip link." : "";
}

// LIKWID lists throughputs too, but under names that CUPTI refuses.
std::string likwids_objection(const std::string& metric) {
  static const Strings suffixes{"avg", "max", "min", "sum", "max_rate", "pct", "ratio"};
  return contains(suffixes, suffix_without_dot(metric))
             ? ""
             : "LIKWID has ratios, and counters that end in .sum, .avg, .min or .max. It has no rate and no "
               "percentage of a peak.";
}

constexpr auto kConsumers = std::to_array<Consumer>({
    {.format = "papi", .title = "PAPI", .most_metrics = 30, .objection_to = papis_objection},
    {.format = "likwid", .title = "LIKWID", .objection_to = likwids_objection},
    {.format = "nsys",
     .title = "nsys",
     .mode = Mode::pm_sampling,
     .objection_to = [](const std::string& /*metric*/) { return std::string(); }},
});

}  // namespace

const Consumer* consumer_of(std::string_view format) {
  const auto* found = std::find_if(kConsumers.begin(), kConsumers.end(),
                                   [&](const Consumer& consumer) { return consumer.format == format; });
  return found == kConsumers.end() ? nullptr : found;
}

InseparableSets inseparable_sets(const PlanGroup& group, const Report& report) {
  std::vector<Strings> sets;
  for (const auto& metric : group.metrics) sets.push_back({metric});
  for (const Strings& together : report.keep_together) {
    const auto is_apart = [&](const Strings& set) {
      return std::find_first_of(set.begin(), set.end(), together.begin(), together.end()) == set.end();
    };
    const auto touched = std::stable_partition(sets.begin(), sets.end(), is_apart);
    Strings joined;
    for (auto set = touched; set != sets.end(); ++set) append(joined, *set);
    sets.erase(touched, sets.end());
    if (!joined.empty()) sets.insert(sets.begin(), joined);
  }
  InseparableSets sorted;
  for (Strings& set : sets) {
    const bool may_be_hidden =
        report.target.availability.empty() && std::any_of(set.begin(), set.end(), is_often_hidden);
    (may_be_hidden ? sorted.doubtful : sorted.sure).push_back(std::move(set));
  }
  return sorted;
}

const Plan& plan_for(const Consumer& consumer, const Report& report) {
  // A report may come from someone else, and its words go into files and their names.
  static const RE2 metric_form(R"([\w.]+__\w+(\.\w+)+)");
  static const RE2 chip_form(R"(\w+)");
  const auto is_taken = [&](const std::string& metric) {
    return RE2::FullMatch(metric, metric_form) && consumer.objection_to(metric).empty();
  };
  const auto fits = [&](const PlanGroup& group) {
    return group.replay_passes == 1 && !inseparable_sets(group, report).are_mixed() &&
           group.metrics.size() <= consumer.most_metrics &&
           std::all_of(group.metrics.begin(), group.metrics.end(), is_taken);
  };
  const Plan& plan = plan_in(report);
  if (report.target.mode != consumer.mode || !RE2::FullMatch(report.target.chip, chip_form) ||
      !std::all_of(plan.groups.begin(), plan.groups.end(), fits)) {
    throw UserError(
        fmt::format("{} cannot take this report's groups. Make groups within its limits with `metric-bisect "
                    "group --format {}`.",
                    consumer.title, consumer.format));
  }
  return plan;
}

// The first part of the suffix becomes a qualifier, also where it is a ratio's.
std::string papi_events(const PlanGroup& group) {
  Strings events;
  for (const auto& metric : group.metrics) {
    const std::string suffix = suffix_without_dot(metric);
    const std::size_t end = std::min(suffix.find('.'), suffix.size());
    events.push_back(fmt::format("cuda:::{}{}:stat={}:device=0", base_of(metric), suffix.substr(end),
                                 suffix.substr(0, end)));
  }
  return join(events, ",") + "\n";
}

std::string likwid_group(const PlanGroup& group, const std::string& chip) {
  std::string events;
  std::string metrics;
  for (std::size_t i = 0; i < group.metrics.size(); ++i) {
    const std::string& metric = group.metrics[i];
    events += fmt::format("GPU{} {}\n", i, upper(replace_all(replace_all(metric, "__", "_"), ".", "_")));
    metrics += fmt::format("{} GPU{}\n", metric, i);
  }
  return fmt::format(
      "SHORT {0} for one pass on {1}\n\nEVENTSET\n{2}\nMETRICS\nRuntime (RDTSC) [s] time\n{3}\n"
      "LONG\nmetric-bisect checked that CUPTI can configure these events as one pass on {1}.\n",
      count_of(group.metrics.size(), "metric"), chip, events, metrics);
}

std::string nsys_metric_set(const PlanGroup& group, const std::string& chip, const std::string& alias) {
  std::map<std::string, Strings> suffixes;
  for (const auto& metric : group.metrics)
    suffixes[std::string(base_of(metric))].push_back(suffix_without_dot(metric));
  std::string rows;
  std::string metrics;
  for (const auto& [base, of_base] : suffixes) {
    rows += fmt::format("  - name: {0}\n    type: overlay\n    metrics:\n    - {0}\n", base);
    metrics += fmt::format("  - name: {0}\n    id: {0}\n    color: '#4C78A8'\n    subMetrics:\n", base);
    for (const auto& suffix : of_base)
      metrics += fmt::format("    - name: {0}\n      suffix: .{0}\n", suffix);
  }
  return fmt::format(
      "# metric-bisect checked that CUPTI can configure these as one pass of PM sampling. It did not run "
      "nsys.\n"
      "version: 5\nmetricSets:\n- alias: {0}\n  name: {0}\n  chips: [{1}]\n  displayRows:\n{2}  "
      "metrics:\n{3}",
      alias, chip, rows, metrics);
}

}  // namespace metric_bisect
