#include "report/pictures.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/metric_name.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostUnits = 28;
constexpr std::size_t kLongestUnit = 24;

// An opaque name stands for itself.
std::string place_of(const std::string& name) {
  return unit_of(name).empty() ? name : std::string(unit_of(name));
}

void add_once(Strings& units, const std::string& unit) {
  if (units.size() < kMostUnits && !contains(units, unit)) units.push_back(unit);
}

}  // namespace

Html conflict_map(const Report& report) {
  Strings units;
  std::set<std::pair<std::string, std::string>> proved;
  for (const Finding& finding : report.findings) {
    if (finding.as<Conflict>() == nullptr) continue;
    for (const Strings& set : minimal_sets_of(finding)) {
      for (std::size_t a = 0; a < std::min(set.size(), kMostUnits); ++a) {
        add_once(units, place_of(set[a]));
        for (std::size_t b = 0; b < a; ++b)
          proved.insert({{place_of(set[a]), place_of(set[b])}, {place_of(set[b]), place_of(set[a])}});
      }
    }
  }
  if (proved.empty()) return {};

  // The columns are the units outside the largest group, which are the few that a user must keep apart. So
  // the map is narrow enough for a phone.
  Strings few = units;
  std::map<std::string, std::set<std::size_t>> groups_of_unit;
  const std::vector<PlanGroup> groups = report.plan.value_or(Plan{}).groups;
  for (std::size_t i = groups.size(); i-- > 0;) {
    for (const auto& name : groups[i].metrics) groups_of_unit[place_of(name)].insert(i);
    for (const auto& unit : units_by_size(groups[i].metrics)) {
      if (!unit.empty()) add_once(units, unit);
      if (!unit.empty() && i > 0 && contains(units, unit)) add_once(few, unit);
    }
  }
  Html columns;
  for (const auto& unit : few) columns += fill("map-column", {{"unit", clip(unit, kLongestUnit)}});
  Html filled_rows;
  for (const auto& row : units) {
    Html cells;
    for (const auto& unit : few) {
      const auto& ours = groups_of_unit[row];
      const bool together = std::any_of(
          ours.begin(), ours.end(), [&](std::size_t group) { return groups_of_unit[unit].contains(group); });
      cells +=
          proved.contains({row, unit})
              ? fill("cell", {{"style", "proved"}, {"text", "×"}})
              : fill("cell", {{"style", together ? "together" : "apart"}, {"text", together ? "✓" : "?"}});
    }
    filled_rows += fill("map-row", {{"unit", clip(row, kLongestUnit)}, {"cells", cells}});
  }
  return fill("map", {{"columns", columns}, {"rows", filled_rows}});
}

}  // namespace metric_bisect
