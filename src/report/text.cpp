#include "report/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/messages.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kLeastLabelWidth = 12;
constexpr std::size_t kWidth = 110;

// Breaks at spaces.
std::string wrapped(std::string_view line, std::size_t indent) {
  std::string text;
  const std::size_t room = kWidth - std::min(indent, kWidth / 2);
  while (line.size() > room) {
    const std::size_t space = line.rfind(' ', room);
    if (space == std::string_view::npos || space == 0) break;
    text += fmt::format("{}\n{:{}}", line.substr(0, space), "", indent);
    line.remove_prefix(space + 1);
  }
  return text.append(line);
}

std::string format_passages(const std::vector<Passage>& all) {
  std::size_t width = kLeastLabelWidth;
  for (const Passage& passage : all) width = std::max(width, passage.label.size() + 1);
  std::string text;
  for (const Passage& passage : all) {
    for (const auto& line : passage.lines) {
      text += fmt::format("{:{}} {}\n", &line == passage.lines.data() ? passage.label : "", width,
                          line.style == Line::Style::prose ? wrapped(line.text, width + 1) : line.text);
    }
  }
  return text;
}

std::string describe_log(const LogExplanation& log) {
  if (log.findings.empty()) return log.path + ": ok: no sign of a failure.\n";
  std::vector<Passage> all;
  for (const Finding& finding : log.findings) {
    const bool is_root = &finding == log.findings.data() && !log.verdict.is_ok();
    all.push_back(
        {is_root ? "Cause" : (log.verdict.is_ok() ? "Warning" : "Also"),
         {{as_paragraph(finding.cause)}, {fmt::format("line {}: {}", finding.line, finding.message)}}});
    if (is_root && !finding.fixes.empty()) all.emplace_back(Passage{"Fix"}).add("", finding.fixes);
  }
  if (log.verdict.is_ok())
    return fmt::format("{}: ok: the run got past its warnings.\n{}", log.path, format_passages(all));
  if (!log.next_command.empty()) all.push_back({"Run next", {{log.next_command, Line::Style::command}}});
  return fmt::format("{}: {} ({})\n{}", log.path, name_of(log.verdict), describe(log.findings[0].signature),
                     format_passages(all));
}

}  // namespace

std::string format_rows(const std::vector<Strings>& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Strings& row : rows) {
    text += indent;
    for (std::size_t i = 0; i < row.size(); ++i)
      text += i + 1 < row.size() ? fmt::format("{:{}}", row[i], widths[i] + 2) : row[i];
    text += '\n';
  }
  return printable(text);
}

std::string to_text(const Report& report, const std::string& path) {
  Strings parts{wrapped(headline(report), 0) + "\n", format_passages(passages(report, path))};
  if (const auto controls = control_rows(report); !controls.empty())
    parts.push_back("Controls\n" + format_rows(controls, "  "));
  parts.push_back(footer(report) + (path.empty() ? "\n" : fmt::format("\nReport: {}\n", path)));
  std::erase(parts, "");
  return printable(join(parts, "\n"));
}

std::string to_text(const std::vector<LogExplanation>& logs) {
  Strings parts;
  for (const LogExplanation& log : logs) parts.push_back(describe_log(log));
  if (logs.size() > 1) {
    std::vector<Strings> rows;
    for (const auto& [verdict, count] : count_verdicts(logs))
      rows.push_back({std::string(name_of(verdict)), with_commas(count)});
    parts.push_back(fmt::format("{} by cause\n{}", count_of(logs.size(), "log"), format_rows(rows, "  ")));
  }
  return printable(join(parts, "\n"));
}

std::string to_text(const PortedList& list, const std::string& path) {
  std::map<Fate, Passage> by_fate{{Fate::stays, {"Stays"}},
                                  {Fate::only_ncu, {"ncu's own"}},
                                  {Fate::renamed, {"Renamed"}},
                                  {Fate::guessed, {"A guess"}},
                                  {Fate::gone, {"Gone"}}};
  for (const PortedMetric& metric : list.metrics)
    by_fate[metric.fate].add(metric.successor.empty() ? metric.name
                                                      : metric.name + " -> " + metric.successor);
  std::vector<Passage> all;
  for (const auto& [fate, passage] : by_fate) all.push_back(passage);
  const auto count = [&](Fate first, Fate second) {
    return by_fate[first].lines.size() + by_fate[second].lines.size();
  };
  return printable(
      fmt::format("Of {}, {} keeps {}, has another name for {}, and lacks {}.\n\n{}\n{}\n",
                  count_of(list.metrics.size(), "metric"), list.new_chip, count(Fate::stays, Fate::only_ncu),
                  count(Fate::renamed, Fate::guessed), by_fate[Fate::gone].lines.size(), format_passages(all),
                  path.empty() ? "Add --out FILE to write the new list."
                               : fmt::format("The new list is in {0}. To see how it must be grouped, run:\n  "
                                             "metric-bisect group --chip {1} --metrics {2}",
                                             path, list.new_chip, shell_quote("@" + path))));
}

std::string to_text(const Checkup& checkup) {
  std::vector<Passage> all;
  for (const MachineCheck& check : checkup.checks) {
    all.push_back({std::string(name_of(check.level)), {{fmt::format("{}: {}", check.name, check.detail)}}});
    all.back().add("Fix: ", check.fixes);
  }
  const std::string answer = checkup.verdict.is_ok() ? "This machine can profile."
                                                     : fmt::format("Something blocks profiling here ({}).",
                                                                   name_of(checkup.verdict));
  return printable(fmt::format("{}\n\n{}", answer, format_passages(all)));
}

}  // namespace metric_bisect
