#include "report/evidence.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/pictures.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostEvidenceRows = 24;
constexpr std::size_t kMostNamesOfAProbe = 8;

}  // namespace

std::string describe_probe(const Report& report, const ProbeRecord& probe) {
  const Strings metrics = metrics_of(probe, report);
  std::string names = abbreviate(metrics, kMostNamesOfAProbe);
  if (!probe.control) return names;
  return to_text(*probe.control) + (metrics.empty() ? "" : ": " + names);
}

std::string evidence_table(const Report& report, std::vector<std::size_t> ids) {
  std::erase_if(ids, [&](std::size_t id) { return id >= report.probes.size(); });
  if (ids.empty()) return {};
  std::string html = fmt::format(
      R"(<table class="evidence"><caption>The probes that show it{}</caption><tr><th scope="col">Probe</th>)"
      R"(<th scope="col">What it ran</th><th scope="col">Outcome</th></tr>)",
      ids.size() > kMostEvidenceRows ? fmt::format(" (the first {} of {})", kMostEvidenceRows, ids.size())
                                     : "");
  ids.resize(std::min(ids.size(), kMostEvidenceRows));
  for (const std::size_t id : ids) {
    const ProbeRecord& probe = report.probes[id];
    html += fmt::format(
        R"(<tr><td>{}</td><td>{}</td><td{}>{}</td></tr>)", id, escape_html(describe_probe(report, probe)),
        probe.outcome.failed() ? R"( class="failed")" : "", escape_html(describe(probe.outcome)));
  }
  return html + "</table>";
}

}  // namespace metric_bisect
