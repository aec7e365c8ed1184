#include "report/evidence.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>

#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostEvidenceRows = 24;
constexpr std::size_t kMostNamesOfAProbe = 8;
constexpr std::size_t kMostNamesOfAnOpenProbe = 40;
constexpr std::size_t kMostCommandLength = 600;
constexpr std::size_t kMostRows = 400;
constexpr std::size_t kColumns = 240;

// The probe's name if it was a control, and its metrics.
std::string describe_probe(const Report& report, const ProbeRecord& probe, std::size_t most_names) {
  const Strings metrics = metrics_of(probe, report);
  std::string names = abbreviate(metrics, most_names);
  if (!probe.control) return names;
  return to_text(*probe.control) + (names.empty() ? "" : ": " + names);
}

Html command_of(const ProbeRecord& probe) {
  if (probe.command.empty()) return {};
  return fill("probe-command", {{"text", clip(shell_join(probe.command), kMostCommandLength)}});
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

Html probe_row(const Report& report, std::size_t id, bool is_proof) {
  const ProbeRecord& probe = report.probes[id];
  const std::size_t columns = std::clamp<std::size_t>(report.metrics.size(), 1, kColumns);
  const bool is_untold = !probe.outcome.succeeded() && !probe.outcome.failed();
  const char* ending = probe.outcome.failed() ? "fail" : "pass";
  return fill("probe", {{"id", std::to_string(id) + (is_proof ? " ★" : "")},
                        {"ending", is_untold ? "cannot tell" : ending},
                        {"ran", probe.control ? to_text(*probe.control)
                                              : count_of(probe.set.size() + probe.others.size(), "metric")},
                        {"columns", std::to_string(columns)},
                        {"style", is_untold ? "untold" : ending},
                        {"marks", marks(probe.set.expand(), report.metrics.size(), columns)},
                        {"outcome", describe(probe.outcome)},
                        {"bar", probe.set.size() == 0 ? "" : "bar"},
                        {"names", describe_probe(report, probe, kMostNamesOfAnOpenProbe)},
                        {"command", command_of(probe)}});
}

}  // namespace

Html evidence_table(const Report& report, std::vector<std::size_t> ids) {
  std::erase_if(ids, [&](std::size_t id) { return id >= report.probes.size(); });
  if (ids.empty()) return {};
  const std::string shown = ids.size() > kMostEvidenceRows
                                ? fmt::format(" (the first {} of {})", kMostEvidenceRows, ids.size())
                                : "";
  ids.resize(std::min(ids.size(), kMostEvidenceRows));
  Html rows;
  for (const std::size_t id : ids) {
    const ProbeRecord& probe = report.probes[id];
    rows += fill("evidence-row", {{"id", std::to_string(id)},
                                  {"ran", describe_probe(report, probe, kMostNamesOfAProbe)},
                                  {"command", command_of(probe)},
                                  {"style", probe.outcome.failed() ? "failed" : ""},
                                  {"outcome", describe(probe.outcome)}});
  }
  return fill("evidence", {{"shown", shown}, {"rows", rows}});
}

Html probe_picture(const Report& report) {
  const std::size_t count = std::min(report.probes.size(), kMostRows);
  if (count == 0) return {};
  std::set<std::size_t> proof;
  for (const Finding& finding : report.findings)
    proof.insert(finding.evidence.begin(), finding.evidence.end());
  Html rows;
  for (std::size_t id = 0; id < count; ++id) rows += probe_row(report, id, proof.contains(id));
  std::string about;
  if (report.metrics.size() > 1)
    about = fmt::format(
        "A bar marks which of the {} the probe ran, in name order from {} on the left to {} on the right.",
        count_of(report.metrics.size(), "metric"), report.metrics.front(), report.metrics.back());
  const std::string title =
      (count < report.probes.size() ? "Show the first " : "Show all ") + count_of(count, "probe");
  return folded_if_many(count, title, fill("probes", {{"about", about}, {"rows", rows}}));
}

}  // namespace metric_bisect
