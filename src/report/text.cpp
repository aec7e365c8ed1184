#include "report/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kLeastLabelWidth = 12;

std::string format_line(const Line& line, std::size_t indent, const Screen& screen) {
  const std::string text = printable(line.text);
  return line.style == Line::Style::command ? coloured(text, Colour::command, screen)
                                            : wrapped(text, indent, screen.width);
}

// Columns where they fit, and otherwise a wrapped line for each control.
std::string format_controls(const std::vector<Strings>& rows, const Screen& screen) {
  std::string text = format_rows(rows, "  ");
  const Strings lines = split(text, "\n");
  if (std::all_of(lines.begin(), lines.end(), [&](const auto& line) { return line.size() <= screen.width; }))
    return text;
  text.clear();
  for (const Strings& row : rows)
    text +=
        "  " + wrapped(printable(fmt::format("{}: {}, {}", row[0], row[1], row[2])), 4, screen.width) + "\n";
  return text;
}

}  // namespace

std::string format_passages(const std::vector<Passage>& all, const Screen& screen) {
  std::size_t width = kLeastLabelWidth;
  for (const Passage& passage : all) width = std::max(width, passage.label.size() + 1);
  std::string text;
  for (const Passage& passage : all) {
    for (const auto& line : passage.lines) {
      const std::string label = &line == passage.lines.data() ? passage.label : "";
      text += coloured(label, Colour::strong, screen) + std::string(width + 1 - label.size(), ' ') +
              format_line(line, width + 1, screen) + "\n";
    }
  }
  return text;
}

std::string format_headline(const std::string& sentence, bool is_good, const Screen& screen) {
  return coloured(wrapped(printable(sentence), 0, screen.width), is_good ? Colour::good : Colour::bad,
                  screen) +
         "\n";
}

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

std::string to_text(const Report& report, const std::string& path, const Screen& screen) {
  Strings parts{format_headline(headline(report), is_good_news(report), screen),
                format_passages(passages(report, path), screen)};
  if (const auto controls = control_rows(report); !controls.empty())
    parts.push_back(coloured("Controls", Colour::strong, screen) + "\n" + format_controls(controls, screen));
  std::string ending = path.empty() ? "" : fmt::format("Report: {}\n", printable(path));
  if (!report.files.empty()) ending += fmt::format("Files: {}\n", printable(join(report.files, ", ")));
  parts.push_back(ending + wrapped(footer(report), 0, screen.width) + "\n");
  std::erase(parts, "");
  return join(parts, "\n");
}

std::string to_text(const PortedList& list, const std::string& path, const Screen& screen) {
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
  const auto count = [&](Fate fate) { return by_fate[fate].lines.size(); };
  std::string doubts;
  if (count(Fate::guessed) > 0)
    doubts += fmt::format(" For {} more there is only a guess.", count(Fate::guessed));
  if (count(Fate::only_ncu) > 0)
    doubts += fmt::format(" The list keeps {} of ncu's own, which `check` looks up.", count(Fate::only_ncu));
  return printable(
      fmt::format("Of {}, {} keeps {}, has another name for {}, and lacks {}.{}\n\n{}\n{}\n",
                  count_of(list.metrics.size(), "metric"), list.new_chip, count(Fate::stays),
                  count(Fate::renamed), count(Fate::gone), doubts, format_passages(all, {screen.width}),
                  path.empty() ? "Add --out FILE to write the new list."
                               : fmt::format("The new list is in {0}. To see how it must be grouped, run:\n  "
                                             "metric-bisect group --chip {1} --metrics {2}",
                                             path, list.new_chip, shell_quote("@" + path))));
}

}  // namespace metric_bisect
