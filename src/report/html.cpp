#include "report/html.h"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <vector>

#include "page_assets.h"
#include "report/evidence.h"
#include "report/groups.h"
#include "report/next_steps.h"
#include "report/page_template.h"
#include "report/pictures.h"
#include "report/remedy_wording.h"
#include "report/reproducer.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

Html section(const char* title, const Html& content) {
  return content.empty() ? Html{} : fill("section", {{"title", title}, {"content", content}});
}

Html table(const std::vector<Strings>& all) {
  Html rows;
  for (const Strings& row : all) {
    Html cells;
    for (const auto& cell : row) cells += fill("cell", {{"style", ""}, {"text", cell}});
    rows += fill("row", {{"cells", cells}});
  }
  return rows.empty() ? rows : fill("table", {{"rows", rows}});
}

Html to_copy(const std::string& text) { return fill("to-copy", {{"text", text}}); }

// What stands in backquotes is shown as code.
Html prose(std::string text) {
  Html html;
  for (;;) {
    const std::size_t start = text.find('`');
    const std::size_t end = start == std::string::npos ? start : text.find('`', start + 2);
    if (end == std::string::npos) return html += text;
    html += text.substr(0, start);
    html += fill("code", {{"text", text.substr(start + 1, end - start - 1)}});
    text.erase(0, end + 1);
  }
}

Html paragraph(const std::string& text, const char* style = "") {
  return fill("paragraph", {{"style", style}, {"text", prose(text)}});
}

bool can_be_pasted(const Report& report, const Remedy& remedy) {
  return !report.redacted && !remedy.changes.empty() && !remedy.commands.empty();
}

Strings command_lines(const Remedy& remedy) {
  Strings lines;
  for (const Strings& command : remedy.commands) lines.push_back(shell_join(command));
  return lines;
}

Html in_full(const Remedy& remedy) {
  Html html = to_copy(join(command_lines(remedy), "\n"));
  return html += paragraph(describe_changes(remedy) + " " + describe_result(remedy));
}

// The text leaves these out, and a page has room for them.
Html other_long_commands(const Report& report) {
  Html html;
  for (const Remedy& remedy : report.remedies) {
    if (&remedy != report.remedies.data() && can_be_pasted(report, remedy) && !fits_on_screen(remedy))
      html += in_full(remedy);
  }
  return html;
}

Html answer(const Report& report, const std::string& file, const Strings& shown_above) {
  Html html;
  for (const Passage& passage : passages(report, file)) {
    Html content;
    for (const Line& line : passage.lines) {
      if (line.style != Line::Style::command) {
        content += paragraph(line.text, line.style == Line::Style::row ? "aligned" : "");
      } else if (!contains(shown_above, line.text)) {
        content += to_copy(line.text);
      }
    }
    content += evidence_table(report, passage.evidence);
    if (const auto reproducer =
            passage.finding ? reproducer_of(*passage.finding, report, file) : std::nullopt)
      content += fill("reproducer", {{"content", to_copy(reproducer->text)}});
    html += fill("passage", {{"label", passage.label}, {"content", content}});
  }
  return html;
}

Html searchable(const std::string& title, const Html& command, const Strings& names) {
  Html items;
  for (const auto& name : names) items += fill("item", {{"text", name}});
  return fill("group", {{"title", title}, {"command", command}, {"items", items}});
}

Html groups(const Report& report) {
  if (!report.plan) return {};
  const Plan& plan = *report.plan;
  Html html = paragraph(reason_for_group_count(report, plan));
  if (report.target.program.empty() && report.target.run.empty())
    html += paragraph("In the commands, ./app stands for your program.");
  html += fill("search");
  Html runs;
  for (std::size_t i = 0; i < plan.groups.size(); ++i) {
    const Strings& metrics = plan.groups[i].metrics;
    runs += searchable(
        fmt::format("Run {}: {}, {}", i + 1, count_of(metrics.size(), "metric"), describe_contents(metrics)),
        to_copy(command_for_group(report, i)), metrics);
  }
  html += folded_if_many(plan.groups.size(), "Show all " + count_of(plan.groups.size(), "run"), runs);
  std::map<ExclusionReason, Strings> by_reason;
  for (const Exclusion& each : plan.excluded) by_reason[each.reason].push_back(each.metric);
  for (const auto& [reason, names] : by_reason) {
    html += searchable("Left out: " + count_of(names.size(), "metric"), {}, names);
    html += paragraph(describe(reason));
  }
  return html;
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
  const std::string file = name_for_reader(path);
  const bool is_mended = !report.remedies.empty() && can_be_pasted(report, report.remedies[0]);
  Html first = is_mended ? section("The command to paste", in_full(report.remedies[0])) : Html{};
  Html sections = section("The other fixes in full", other_long_commands(report));
  (report.task == Task::group ? first : sections) += section("Groups", groups(report));
  sections += section("Controls", table(control_rows(report)));
  sections += section("Which units conflict", conflict_map(report));
  sections += section("How the search narrowed", probe_picture(report));
  sections += section("Kernels", table(kernel_rows(report)));
  sections += section("Versions", table(fact_rows(report)));
  return fill("page",
              {{"verdict", std::string(name_of(report.verdict))},
               {"mood", report.verdict.is_ok() ? "good" : ""},
               {"headline", prose(headline(report))},
               {"first", first},
               {"passages", answer(report, file, is_mended ? command_lines(report.remedies[0]) : Strings{})},
               {"file", file},
               {"sections", sections},
               {"footer", footer(report)},
               {"style", Html::as_it_is(kPageStyle)},
               {"script", Html::as_it_is(kPageScript)},
               {"json", Html::as_it_is(replace_all(json, "<", "\\u003c"))}})
             .markup() +
         "\n";
}

}  // namespace metric_bisect
