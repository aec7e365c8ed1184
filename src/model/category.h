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

// What a failure of a category says is at fault.
enum class Blames {
  machine,  // whatever the program and the metrics are
  metrics,
  program,  // it died, as opposed to the profiler refusing
  run,      // something else about this very run
  nothing,  // the category only describes how the run ended
};

Blames blame_of(Category category);

inline bool names_a_cause(Category category) { return blame_of(category) != Blames::nothing; }
inline bool concerns_metrics(Category category) { return blame_of(category) == Blames::metrics; }
inline bool concerns_machine(Category category) { return blame_of(category) == Blames::machine; }
inline bool names_a_cause_besides_metrics(Category category) {
  return names_a_cause(category) && !concerns_metrics(category);
}

// The one-word answer of a report, a log or a check-up.
struct Verdict {
  enum class Kind { ok, inconclusive, fault };
  Kind kind = Kind::ok;
  Category category = Category::unknown;  // of a fault

  static Verdict inconclusive() { return {Kind::inconclusive}; }
  static Verdict of(Category category) { return {Kind::fault, category}; }

  bool is_ok() const { return kind == Kind::ok; }
  bool is_inconclusive() const { return kind == Kind::inconclusive; }
  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const Verdict&) const = default;
};

inline std::string_view name_of(const Verdict& verdict) {
  if (verdict.kind == Verdict::Kind::fault) return name_of(verdict.category);
  return verdict.is_ok() ? "ok" : "inconclusive";
}

inline std::optional<Verdict> parse_verdict(std::string_view name) {
  for (const Verdict& verdict : {Verdict{}, Verdict::inconclusive()}) {
    if (name == name_of(verdict)) return verdict;
  }
  const std::optional<Category> category = parse_category(name);
  return category ? std::optional(Verdict::of(*category)) : std::nullopt;
}

}  // namespace metric_bisect
