#include "model/category.h"

#include <algorithm>
#include <array>

#include "base/invariant.h"

namespace metric_bisect {
namespace {

struct Entry {
  Category category;
  std::string_view name;
  Blames blames;
  std::string_view meaning;
};

constexpr auto kCategories = std::to_array<Entry>({
    {Category::permission, "permission", Blames::machine,
     "the GPU's counters are closed to this user or container"},
    {Category::unsupported_gpu, "unsupported-gpu", Blames::machine,
     "this profiler does not support this GPU or its mode"},
    {Category::version_mismatch, "version-mismatch", Blames::machine,
     "the driver, toolkit and profiler do not fit together"},
    {Category::setup, "setup", Blames::machine, "something that profiling needs is missing"},
    {Category::busy, "busy", Blames::machine, "another profiler or a monitor holds the counters"},
    {Category::out_of_memory, "out-of-memory", Blames::run, "the profiler ran out of memory"},
    {Category::bad_metric, "bad-metric", Blames::metrics, "a metric is unknown, malformed, or fails alone"},
    {Category::metric_conflict, "metric-conflict", Blames::metrics, "metrics that pass alone fail together"},
    {Category::no_kernels, "no-kernels", Blames::run, "the run profiled nothing"},
    {Category::application, "application", Blames::program, "the program fails by itself"},
    {Category::replay, "replay", Blames::program,
     "the program cannot be replayed, or breaks only when profiled"},
    {Category::gpu_fault, "gpu-fault", Blames::program, "the GPU reported a fault"},
    {Category::timeout, "timeout", Blames::nothing, "the profiler hung"},
    {Category::crash, "crash", Blames::nothing, "the profiler died"},
    {Category::internal, "internal", Blames::nothing,
     "the profiler gave an internal error whose cause is not narrowed"},
    {Category::unknown, "unknown", Blames::nothing, "a failure that no rule knows"},
});

const Entry& entry_of(Category category) {
  const auto* found = std::find_if(kCategories.begin(), kCategories.end(),
                                   [&](const Entry& entry) { return entry.category == category; });
  INVARIANT(found != kCategories.end());
  return *found;
}

}  // namespace

std::string_view name_of(Category category) { return entry_of(category).name; }
std::string_view meaning_of(Category category) { return entry_of(category).meaning; }
Blames blame_of(Category category) { return entry_of(category).blames; }

std::optional<Category> parse_category(std::string_view name) {
  for (const Entry& entry : kCategories) {
    if (entry.name == name) return entry.category;
  }
  return std::nullopt;
}

std::vector<std::string> category_names() {
  std::vector<std::string> names;
  for (const Entry& entry : kCategories) names.emplace_back(entry.name);
  return names;
}

}  // namespace metric_bisect
