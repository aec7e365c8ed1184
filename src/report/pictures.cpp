#include "report/pictures.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "model/metric_name.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostUnits = 28;
constexpr std::size_t kMostRows = 400;
constexpr std::size_t kColumns = 240;

// An opaque name stands for itself.
std::string place_of(const std::string& name) {
  return unit_of(name).empty() ? name : std::string(unit_of(name));
}

void add_once(Strings& units, const std::string& unit) {
  if (units.size() < kMostUnits && !contains(units, unit)) units.push_back(unit);
}

// Runs of neighbouring columns that hold a metric of the set.
std::string marks(const MetricSet& set, std::size_t metric_count, std::size_t columns, std::size_t row) {
  std::string path;
  for (std::size_t i = 0; i < set.size();) {
    const std::size_t first = set[i] * columns / metric_count;
    std::size_t last = first;
    for (; i < set.size() && set[i] * columns / metric_count <= last + 1; ++i)
      last = set[i] * columns / metric_count;
    path += fmt::format("M{0} {1}h{2}v.8h-{2}z", first, row, last - first + 1);
  }
  return path;
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string escaped = printable(text);
  for (const auto& [from, to] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}}) {
    escaped = replace_all(std::move(escaped), from, to);
  }
  return escaped;
}

std::string conflict_map(const Report& report) {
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

  // Rows are the units outside the largest group, which are the few that a user must keep apart.
  Strings rows = units;
  std::map<std::string, std::set<std::size_t>> groups_of_unit;
  const std::vector<PlanGroup> groups = report.plan.value_or(Plan{}).groups;
  for (std::size_t i = groups.size(); i-- > 0;) {
    for (const auto& name : groups[i].metrics) groups_of_unit[place_of(name)].insert(i);
    for (const auto& unit : units_by_size(groups[i].metrics)) {
      if (!unit.empty()) add_once(units, unit);
      if (!unit.empty() && i > 0 && contains(units, unit)) add_once(rows, unit);
    }
  }
  std::string html = R"(<div class="scroll"><table class="map"><tr><td></td>)";
  for (const auto& unit : units)
    html += fmt::format(R"(<th scope="col"><span>{}</span></th>)", escape_html(clip(unit, 24)));
  for (const auto& row : rows) {
    html += fmt::format(R"(</tr><tr><th scope="row">{}</th>)", escape_html(clip(row, 24)));
    for (const auto& unit : units) {
      const auto& ours = groups_of_unit[row];
      const bool together = std::any_of(
          ours.begin(), ours.end(), [&](std::size_t group) { return groups_of_unit[unit].contains(group); });
      const char* cell = together ? R"(<td class="together"></td>)" : R"(<td class="apart">?</td>)";
      html += proved.contains({row, unit}) ? R"(<td class="proved">&times;</td>)" : cell;
    }
  }
  return html + R"(</tr></table></div><p class="legend"><i class="proved">&times;</i> in a proved minimal set
<i class="apart">?</i> never in one group: any conflict is inferred <i class="together"></i> passed in one group</p>)";
}

std::string probe_picture(const Report& report) {
  const std::size_t rows = std::min(report.probes.size(), kMostRows);
  const std::size_t columns = std::min(report.metrics.size(), kColumns);
  if (rows == 0 || columns == 0) return {};
  std::string html = fmt::format(
      R"(<svg class="probes" role="img" aria-label="The metrics in each probe" viewBox="0 0 {} {}" height="{}" preserveAspectRatio="none">)",
      columns, rows, rows * (rows > 120 ? 3 : 6));
  for (std::size_t row = 0; row < rows; ++row) {
    const ProbeRecord& probe = report.probes[row];
    const char* look = probe.outcome.failed() ? "fail" : "untold";
    html += fmt::format(R"(<path class="{}" d="{}"><title>Probe {}: {}, {}</title></path>)",
                        probe.outcome.succeeded() ? "pass" : look,
                        marks(probe.set.expand(), report.metrics.size(), columns, row), row,
                        count_of(probe.set.size(), "metric"), escape_html(describe(probe.outcome)));
  }
  return html +
         fmt::format(R"(</svg><p class="legend"><i class="together"></i> passed <i class="proved"></i> failed.
Each row is a probe, the first at the top; across are the {} in name order.{}</p>)",
                     count_of(report.metrics.size(), "metric"),
                     rows < report.probes.size() ? fmt::format(" The first {} probes are shown.", rows) : "");
}

}  // namespace metric_bisect
