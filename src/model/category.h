#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace metric_bisect {

enum class Category {
  permission,
  unsupported_gpu,
  version_mismatch,
  setup,
  busy,
  out_of_memory,
  bad_metric,
  metric_conflict,
  no_kernels,
  application,
  replay,
  gpu_fault,
  timeout,
  crash,
  internal,
  unknown,
};

std::string_view name_of(Category category);
std::string_view meaning_of(Category category);
std::optional<Category> parse_category(std::string_view name);
std::vector<std::string> category_names();

// False for the categories that only describe how a run ended.
bool names_a_cause(Category category);
bool concerns_metrics(Category category);
bool names_a_cause_besides_metrics(Category category);
// The categories that hold whatever the program and the metrics are.
bool concerns_machine(Category category);

}  // namespace metric_bisect
