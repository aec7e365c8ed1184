// Tools that collect one pass at a time, with their limits and their own forms of a group.
#pragma once

#include "model/report.h"

namespace metric_bisect {

struct Consumer {
  std::string_view format;  // the value of --format
  std::string_view title;
  Mode mode = Mode::range;
  std::size_t most_metrics = SIZE_MAX;  // in a group
  // A sentence on why it cannot take a metric that CUPTI has. Empty if it can.
  std::string (*objection_to)(const std::string& metric) = nullptr;
};

// Null for any other format.
const Consumer* consumer_of(std::string_view format);

// A group's metrics, in the smallest sets that --keep-together allows.
struct InseparableSets {
  std::vector<Strings> sure;
  std::vector<Strings> doubtful;  // each has a unit that devices often hide, and no device was asked

  // A hidden unit fails the tool's whole group, and would cost the sure sets too.
  bool are_mixed() const { return !sure.empty() && !doubtful.empty(); }
};

InseparableSets inseparable_sets(const PlanGroup& group, const Report& report);

// Throws a UserError unless the tool can take each of the report's groups whole.
const Plan& plan_for(const Consumer& consumer, const Report& report);

// A value for PAPI_EVENTS, as one line.
std::string papi_events(const PlanGroup& group);

// The text of a group file.
std::string likwid_group(const PlanGroup& group, const std::string& chip);

// The text of a file for --gpu-metrics-set. nsys wants the alias to be the file's name.
std::string nsys_metric_set(const PlanGroup& group, const std::string& chip, const std::string& alias);

}  // namespace metric_bisect
