#include "model/metric_name.h"

#include <re2/re2.h>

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

bool is_only_ncus(std::string_view name) {
  static const RE2 names(
      "(launch|device|derived|sass|numa|nvlink|c2clink|profiler)__.*|smsp__(pcsamp_|branch_targets).*|"
      "(sm|smsp)__maximum_warps_.*|smsp__sass_inst_executed_memdesc_explicit_evict_type|branch_inst_executed|"
      "(group|breakdown|section|set|pmsampling):.+|memory_(type|access_\\w+|l[12]_\\w+)|thread_inst_executed("
      "_true)?");
  return RE2::FullMatch({name.data(), name.size()}, names);
}

Strings names_in_formula(std::string_view formula) {
  Strings names;
  for (auto& word : split(formula, " ()+-*/")) {
    if (contains(word, "__") && !contains(names, word)) names.push_back(std::move(word));
  }
  return names;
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

// An H200's availability image has no metric of NVLink or of the chip-to-chip link.
bool is_often_hidden(std::string_view name) {
  const std::string_view unit = unit_of(name);
  return unit == "nvlrx" || unit == "nvltx" || unit == "ctc";
}

}  // namespace metric_bisect
