#pragma once

#include <optional>
#include <string_view>

#include "model/category.h"

namespace metric_bisect {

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
