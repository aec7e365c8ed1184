#include "report/html.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>
#include <map>

#include "page_assets.h"
#include "report/evidence.h"
#include "report/groups.h"
#include "report/next_steps.h"
#include "report/pictures.h"
#include "report/remedy_wording.h"
#include "report/reproducer.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr const char* kPage = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>metric-bisect: {verdict}</title><style>{style}</style></head>
<body><main><p class="verdict{good}">{verdict}</p><h1>{headline}</h1>
{body}<p class="legend">{footer}</p></main>
<script id="report" type="application/json">{json}</script><script>{script}</script></body></html>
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

// What stands in backquotes is shown as code.
std::string prose(const std::string& text) {
  std::string html = escape_html(text);
  RE2::GlobalReplace(&html, "`([^`]+)`", R"(<code>\1</code>)");
  return html;
}

std::string to_html(const Line& line) {
  if (line.style == Line::Style::command) return to_copy(line.text);
  return fmt::format("<p{}>{}</p>", line.style == Line::Style::row ? R"( class="aligned")" : "",
                     prose(line.text));
}

std::string answer(const Report& report, const std::string& path) {
  std::string html;
  for (const Passage& passage : passages(report, path)) {
    html += fmt::format("<dt>{}</dt><dd>", escape_html(passage.label));
    for (const Line& line : passage.lines) html += to_html(line);
    html += evidence_table(report, passage.evidence) + "</dd>";
  }
  return "<dl>" + html + "</dl>\n";
}

std::string paragraph(const std::string& text) { return fmt::format("<p>{}</p>", prose(text)); }

// `introduction` is HTML.
std::string searchable(const std::string& title, const std::string& introduction, const Strings& items) {
  std::string html = fmt::format(
      R"(<details class="group"><summary>{} <span class="found"></span></summary>{}<ul tabindex="0">)",
      escape_html(title), introduction);
  for (const auto& item : items) html += fmt::format("<li>{}</li>", escape_html(item));
  return html + "</ul></details>\n";
}

std::string exclusions(const Plan& plan) {
  std::map<ExclusionReason, Strings> by_reason;
  for (const Exclusion& each : plan.excluded) by_reason[each.reason].push_back(each.metric);
  std::string html;
  for (const auto& [reason, names] : by_reason)
    html +=
        searchable("Left out: " + count_of(names.size(), "metric"), "", names) + paragraph(describe(reason));
  return html;
}

std::string groups(const Report& report) {
  if (!report.plan) return {};
  const Plan& plan = *report.plan;
  std::string html = paragraph(reason_for_group_count(report, plan));
  if (report.target.program.empty() && report.target.run.empty())
    html += paragraph("In the commands, ./app stands for your program.");
  html += R"(<input id="search" type="search" placeholder="Find a metric" aria-label="Find a metric">)"
          R"(<p id="no-match" role="status"></p>)";
  for (std::size_t i = 0; i < plan.groups.size(); ++i) {
    const Strings& metrics = plan.groups[i].metrics;
    html += searchable(
        fmt::format("Run {}: {}, {}", i + 1, count_of(metrics.size(), "metric"), describe_contents(metrics)),
        to_copy(command_for_group(report, i)), metrics);
  }
  return html + exclusions(plan);
}

// The text leaves these out, and a page has room for them.
std::string long_commands(const Report& report) {
  std::string html;
  for (const Remedy& remedy : report.remedies) {
    if (report.redacted || remedy.changes.empty() || remedy.commands.empty() || fits_on_screen(remedy))
      continue;
    html += paragraph(describe_changes(remedy) + " " + describe_result(remedy));
    for (const Strings& command : remedy.commands) html += to_copy(shell_join(command));
  }
  return html;
}

std::string save_button(const std::string& name) {
  return fmt::format(
      R"(<p><button id="save" type="button" data-name="{0}">Save {0}</button> )"
      R"(<span class="legend">The commands on this page that name this file need it.</span></p>)",
      escape_html(name));
}

std::vector<Strings> kernel_rows(const Report& report) {
  std::vector<Strings> rows;
  for (const KernelSummary& kernel : report.kernels)
    rows.push_back(
        {kernel.name, count_of(kernel.calls, "call"), fmt::format("{:.3f} ms", kernel.seconds * 1000)});
  return rows;
}

}  // namespace

std::string to_html(const Report& report, const std::string& path, const std::string& json) {
  const auto reproducer = reproducer_of(report);
  // The reader's copy is not in the writer's folder.
  const std::string name =
      path.ends_with(".json") ? std::filesystem::path(path).filename().string() : "report.json";
  const std::string group_section = section("Groups", groups(report));
  const bool has_groups_first = report.task == Task::group;
  const std::string body =
      (has_groups_first ? group_section : "") + answer(report, name) + save_button(name) +
      section("The fixes in full", long_commands(report)) + (has_groups_first ? "" : group_section) +
      section("Controls", table(control_rows(report))) +
      section("Which units conflict", conflict_map(report)) +
      section("How the search narrowed", probe_picture(report)) +
      section("To reproduce", reproducer ? to_copy(reproducer->text) : "") +
      section("Kernels", table(kernel_rows(report))) + section("Versions", table(fact_rows(report)));
  return fmt::format(fmt::runtime(kPage), fmt::arg("verdict", name_of(report.verdict)),
                     fmt::arg("good", report.verdict.is_ok() ? " good" : ""),
                     fmt::arg("headline", prose(headline(report))), fmt::arg("body", body),
                     fmt::arg("footer", escape_html(footer(report))), fmt::arg("style", kPageStyle),
                     fmt::arg("script", kPageScript), fmt::arg("json", replace_all(json, "<", "\\u003c")));
}

}  // namespace metric_bisect
