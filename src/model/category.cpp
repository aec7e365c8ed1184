#include "model/category.h"

#include <array>

namespace metric_bisect {
namespace {

struct Wording {
  std::string_view name;
  std::string_view meaning;
};

// In the order of the enumeration.
constexpr std::array<Wording, 16> kWordings = {{
    {"permission", "the GPU's counters are closed to this user or container"},
    {"unsupported-gpu", "this profiler does not support this GPU or its mode"},
    {"version-mismatch", "the driver, toolkit and profiler do not fit together"},
    {"setup", "something that profiling needs is missing"},
    {"busy", "another profiler or a monitor holds the counters"},
    {"out-of-memory", "the profiler ran out of memory"},
    {"bad-metric", "a metric is unknown, malformed, or fails alone"},
    {"metric-conflict", "metrics that pass alone fail together"},
    {"no-kernels", "the run profiled nothing"},
    {"application", "the program fails by itself"},
    {"replay", "the program cannot be replayed, or breaks only when profiled"},
    {"gpu-fault", "the GPU reported a fault"},
    {"timeout", "the profiler hung"},
    {"crash", "the profiler died"},
    {"internal", "the profiler gave an internal error whose cause is not narrowed"},
    {"unknown", "a failure that no rule knows"},
}};

}  // namespace

std::string_view name_of(Category category) { return kWordings.at(static_cast<std::size_t>(category)).name; }

std::string_view meaning_of(Category category) {
  return kWordings.at(static_cast<std::size_t>(category)).meaning;
}

std::optional<Category> parse_category(std::string_view name) {
  for (std::size_t i = 0; i < kWordings.size(); ++i) {
    if (kWordings.at(i).name == name) return static_cast<Category>(i);
  }
  return std::nullopt;
}

std::vector<std::string> category_names() {
  std::vector<std::string> names;
  names.reserve(kWordings.size());
  for (const auto& wording : kWordings) names.emplace_back(wording.name);
  return names;
}

bool names_a_cause(Category category) {
  return category != Category::timeout && category != Category::crash && category != Category::internal &&
         category != Category::unknown;
}

bool names_a_cause_besides_metrics(Category category) {
  return names_a_cause(category) && !concerns_metrics(category);
}

bool concerns_machine(Category category) {
  return category == Category::permission || category == Category::unsupported_gpu ||
         category == Category::version_mismatch || category == Category::setup || category == Category::busy;
}

bool concerns_metrics(Category category) {
  return category == Category::bad_metric || category == Category::metric_conflict;
}

}  // namespace metric_bisect
