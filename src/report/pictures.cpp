#include "report/pictures.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "model/metric_name.h"
#include "report/evidence.h"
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
std::string marks(const MetricSet& set, std::size_t metric_count, std::size_t columns) {
  std::string path;
  for (std::size_t i = 0; i < set.size();) {
    const std::size_t first = set[i] * columns / metric_count;
    std::size_t last = first;
    for (; i < set.size() && set[i] * columns / metric_count <= last + 1; ++i)
      last = set[i] * columns / metric_count;
    path += fmt::format("M{0} 0h{1}v1h-{1}z", first, last - first + 1);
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
  std::string html =
      R"(<p class="legend">A unit is the part of the GPU that a metric's name starts with.</p><div class="scroll" tabindex="0"><table class="map"><tr><td></td>)";
  for (const auto& unit : units)
    html += fmt::format(R"(<th scope="col"><span>{}</span></th>)", escape_html(clip(unit, 24)));
  for (const auto& row : rows) {
    html += fmt::format(R"(</tr><tr><th scope="row">{}</th>)", escape_html(clip(row, 24)));
    for (const auto& unit : units) {
      const auto& ours = groups_of_unit[row];
      const bool together = std::any_of(
          ours.begin(), ours.end(), [&](std::size_t group) { return groups_of_unit[unit].contains(group); });
      const char* cell = together ? R"(<td class="together">&check;</td>)" : R"(<td class="apart">?</td>)";
      html += proved.contains({row, unit}) ? R"(<td class="proved">&times;</td>)" : cell;
    }
  }
  return html + R"(</tr></table></div><p class="legend"><i class="proved">&times;</i> in a proved minimal set
<i class="apart">?</i> never in one group: any conflict is inferred <i class="together">&check;</i> passed in one group</p>)";
}

std::string probe_picture(const Report& report) {
  const std::size_t rows = std::min(report.probes.size(), kMostRows);
  const std::size_t columns = std::min(report.metrics.size(), kColumns);
  if (rows == 0 || columns == 0) return {};
  std::set<std::size_t> proof;
  for (const Finding& finding : report.findings)
    proof.insert(finding.evidence.begin(), finding.evidence.end());
  std::string html = fmt::format(
      R"(<p class="legend">Each row is a probe, which is one run of the profiler. Its bar marks which of the {} it ran,
in name order from {} on the left to {} on the right. A star marks the probes that prove a finding. Open a row to see
its names.{}</p><div class="probes">)",
      count_of(report.metrics.size(), "metric"), escape_html(report.metrics.front()),
      escape_html(report.metrics.back()),
      rows < report.probes.size() ? fmt::format(" The first {} probes are shown.", rows) : "");
  for (std::size_t row = 0; row < rows; ++row) {
    const ProbeRecord& probe = report.probes[row];
    const bool is_untold = !probe.outcome.succeeded() && !probe.outcome.failed();
    const char* ending = probe.outcome.failed() ? "fail" : "pass";
    html += fmt::format(
        R"(<details><summary><span>{}{}</span><span>{}</span><span>{}</span>)"
        R"(<svg aria-hidden="true" viewBox="0 0 {} 1" preserveAspectRatio="none"><path class="{}" d="{}"/></svg>)"
        R"(</summary><p>{}: {}</p></details>)",
        row, proof.contains(row) ? " &starf;" : "", is_untold ? "cannot tell" : ending,
        count_of(probe.set.size() + probe.others.size(), "metric"), columns, is_untold ? "untold" : ending,
        marks(probe.set.expand(), report.metrics.size(), columns), escape_html(describe(probe.outcome)),
        escape_html(describe_probe(report, probe)));
  }
  return html + "</div>";
}

}  // namespace metric_bisect
