// The words that stand for an enumeration's values in files and on the command line.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "base/invariant.h"
#include "base/strings.h"

namespace metric_bisect {

template <class Enum>
using EnumName = std::pair<Enum, std::string_view>;

template <class Enum, std::size_t Count>
class EnumNames {
 public:
  constexpr explicit EnumNames(std::array<EnumName<Enum>, Count> names) : names_(names) {}

  std::string_view of(Enum value) const {
    for (const auto& [known, name] : names_) {
      if (known == value) return name;
    }
    broken_invariant("every value of an enumeration has a name", __FILE__, __LINE__);
  }

  std::optional<Enum> parse(std::string_view text) const {
    for (const auto& [value, name] : names_) {
      if (name == text) return value;
    }
    return std::nullopt;
  }

  Strings all() const {
    Strings words;
    for (const auto& entry : names_) words.emplace_back(entry.second);
    return words;
  }

  auto begin() const { return names_.begin(); }
  auto end() const { return names_.end(); }

 private:
  std::array<EnumName<Enum>, Count> names_;
};

template <class Enum, std::size_t Count>
// NOLINTNEXTLINE(modernize-avoid-c-arrays): only an array lets the compiler count the braces.
constexpr EnumNames<Enum, Count> enum_names(const EnumName<Enum> (&names)[Count]) {
  return EnumNames<Enum, Count>(std::to_array(names));
}

}  // namespace metric_bisect
