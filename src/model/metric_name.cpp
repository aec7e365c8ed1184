#include "model/metric_name.h"

#include <algorithm>
#include <map>

namespace metric_bisect {

std::string_view family_of(std::string_view name) {
  const auto end = name.find("__");
  return end == std::string_view::npos ? std::string_view{} : name.substr(0, end);
}

std::string_view unit_of(std::string_view name) {
  const auto family = family_of(name);
  const auto last_separator = family.find_last_of(".:");
  return last_separator == std::string_view::npos ? family : family.substr(last_separator + 1);
}

std::string_view base_of(std::string_view name) {
  const auto unit_end = name.find("__");
  return unit_end == std::string_view::npos ? name : name.substr(0, name.find('.', unit_end));
}

Strings units_by_size(const Strings& names) {
  std::map<std::string, std::size_t> sizes;
  for (const auto& name : names) {
    if (const auto unit = unit_of(name); !unit.empty()) ++sizes[std::string(unit)];
  }
  Strings units;
  for (const auto& entry : sizes) units.push_back(entry.first);
  std::stable_sort(units.begin(), units.end(),
                   [&](const auto& a, const auto& b) { return sizes[a] > sizes[b]; });
  return units;
}

}  // namespace metric_bisect
