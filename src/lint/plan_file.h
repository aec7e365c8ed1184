// The plan for several chips as TOML, which people commit. docs/formats.md describes it.
#pragma once

#include "model/report.h"
#include "profilers/metric_spec.h"

namespace metric_bisect {

constexpr const char* kPlanFileMark = R"((?m)^format = "metric-bisect/plan")";

// The same reports give the same text on every run. Throws a UserError if one has no plan or no chip.
std::string plan_to_toml(const std::vector<Report>& reports);

// What checking a plan needs of it.
struct StoredPlan {
  struct Chip {
    std::string name;
    MetricSpec metrics;  // of all its groups, with their places in the file
    std::vector<Strings> groups;
  };

  Mode mode = Mode::range;
  std::optional<int> max_passes;
  std::vector<Chip> chips;  // in the file's order
};

// Throws a UserError, with the line, for anything but a plan.
StoredPlan parse_plan(std::string_view text, const std::string& path);

}  // namespace metric_bisect
