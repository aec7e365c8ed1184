#include "report/html.h"

#include <fmt/format.h>

#include "page_assets.h"
#include "profilers/backend.h"
#include "report/groups.h"
#include "report/pictures.h"
#include "report/reproducer.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr const char* kPage = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>metric-bisect: {verdict}</title><style>{style}</style></head>
<body><main><p class="verdict{good}">{verdict}</p><h1>{headline}</h1>
{body}<p class="legend">{footer}</p></main><script>{script}</script></body></html>
)";

std::string section(std::string_view title, const std::string& content) {
  return content.empty() ? "" : fmt::format("<section><h2>{}</h2>{}</section>\n", title, content);
}

std::string table(const std::vector<Strings>& rows) {
  std::string html;
  for (const Strings& row : rows) {
    html += "<tr>";
    for (const auto& cell : row) html += fmt::format("<td>{}</td>", escape_html(cell));
    html += "</tr>";
  }
  return html.empty() ? "" : R"(<table class="rows">)" + html + "</table>";
}

std::string to_copy(const std::string& text) {
  return fmt::format(R"(<div class="copy"><pre>{}</pre><button type="button">Copy</button></div>)",
                     escape_html(text));
}

std::string to_html(const Line& line) {
  if (line.style == Line::Style::command) return to_copy(line.text);
  return fmt::format("<p{}>{}</p>", line.style == Line::Style::row ? R"( class="aligned")" : "",
                     escape_html(line.text));
}

std::string answer(const Report& report, const std::string& path) {
  std::string html;
  for (const Passage& passage : passages(report, path)) {
    html += fmt::format("<dt>{}</dt><dd>", escape_html(passage.label));
    for (const Line& line : passage.lines) html += to_html(line);
    html += "</dd>";
  }
  return "<dl>" + html + "</dl>\n";
}

std::string searchable(const std::string& title, const std::string& command, const Strings& items) {
  std::string html = fmt::format(R"(<details><summary>{} <span class="found"></span></summary>{}<ul>)",
                                 escape_html(title), command.empty() ? "" : to_copy(command));
  for (const auto& item : items) html += fmt::format("<li>{}</li>", escape_html(item));
  return html + "</ul></details>\n";
}

std::string groups(const Report& report) {
  if (!report.plan) return {};
  std::string html =
      R"(<input id="search" type="search" placeholder="Find a metric" aria-label="Find a metric">)";
  std::size_t number = 0;
  for (const PlanGroup& group : report.plan->groups) {
    const std::string title =
        fmt::format("Run {}: {}, {}", ++number, count_of(group.metrics.size(), "metric"),
                    describe_contents(group.metrics));
    html += searchable(title,
                       backend_of(report.target).is_users_command
                           ? shell_quote(join(group.metrics, ","))
                           : profiler_command(report, group.metrics) + " ./app",
                       group.metrics);
  }
  Strings excluded;
  for (const Exclusion& each : report.plan->excluded)
    excluded.push_back(fmt::format("{} ({})", each.metric, kExclusionNames.of(each.reason)));
  return excluded.empty()
             ? html
             : html + searchable("Left out: " + count_of(excluded.size(), "metric"), "", excluded);
}

std::vector<Strings> kernel_rows(const Report& report) {
  std::vector<Strings> rows;
  for (const KernelSummary& kernel : report.kernels)
    rows.push_back(
        {kernel.name, count_of(kernel.calls, "call"), fmt::format("{:.3f} ms", kernel.seconds * 1000)});
  return rows;
}

}  // namespace

std::string to_html(const Report& report, const std::string& path) {
  const auto reproducer = reproducer_of(report);
  const std::string body =
      answer(report, path) + section("Controls", table(control_rows(report))) +
      section("Which units conflict", conflict_map(report)) +
      section("How the search narrowed", probe_picture(report)) + section("Groups", groups(report)) +
      section("To reproduce", reproducer ? to_copy(reproducer->text) : "") +
      section("Kernels", table(kernel_rows(report))) + section("Versions", table(fact_rows(report)));
  return fmt::format(fmt::runtime(kPage), fmt::arg("verdict", name_of(report.verdict)),
                     fmt::arg("good", report.verdict.is_ok() ? " good" : ""),
                     fmt::arg("headline", escape_html(headline(report))), fmt::arg("body", body),
                     fmt::arg("footer", escape_html(footer(report))), fmt::arg("style", kPageStyle),
                     fmt::arg("script", kPageScript));
}

}  // namespace metric_bisect
