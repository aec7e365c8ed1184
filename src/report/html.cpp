#include "report/html.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>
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

// `what` names it for a screen reader.
Html to_copy(const std::string& text, const std::string& what = "the command",
             const char* style = "command") {
  return fill("to-copy", {{"text", text}, {"what", what}, {"style", style}});
}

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

// A rule's fix may end with a command, after a colon.
Html line_of_prose(const std::string& text) {
  std::string words;
  std::string command;
  if (!RE2::FullMatch(text, RE2("(.*:) (metric-bisect [^`]*[^.`])", RE2::Latin1), &words, &command))
    return paragraph(text);
  return paragraph(words) += to_copy(command);
}

Html proof_of(const Passage& passage, const Report& report, const std::string& file) {
  Html html = evidence_table(report, passage.evidence);
  if (const auto reproducer =
          passage.finding ? reproducer_of(*passage.finding, report, file) : std::nullopt) {
    const bool is_program = reproducer->language == "cpp";
    const Html text = is_program ? to_copy(reproducer->text, "the C++ program", "")
                                 : to_copy(reproducer->text, "the failing command");
    html += fill("reproducer",
                 {{"title", is_program ? "A C++ program that shows it fail" : "A command that shows it fail"},
                  {"content", text}});
  }
  return html;
}

// What to paste: the best remedy, or else the plan's command, or else the one that resumes the run.
struct Opening {
  Html html;
  Strings commands;
};

Opening opening_of(const Report& report, const std::vector<Passage>& all) {
  if (!report.remedies.empty() && can_be_pasted(report, report.remedies[0]))
    return {in_full(report.remedies[0]), command_lines(report.remedies[0])};
  for (const Passage& passage : all) {
    const bool resumes = !report.resume_command.empty() && &passage == &all.back();
    if ((!passage.is_plan && !resumes) || passage.lines.back().style != Line::Style::command) continue;
    const std::string& words = passage.lines[0].text;
    return {to_copy(passage.lines.back().text) += paragraph(words.ends_with('.') ? words : words + "."),
            {passage.lines.back().text}};
  }
  return {};
}

Html answer(const std::vector<Passage>& all, const Report& report, const std::string& file,
            const Strings& shown_above) {
  constexpr std::string_view kNext = "Next: ";
  Html html;
  for (const Passage& passage : all) {
    // The page has a section for the groups.
    if (passage.is_plan || (passage.lines.size() == 2 && contains(shown_above, passage.lines[1].text) &&
                            !report.resume_command.empty()))
      continue;
    Html content;
    Html next_steps;
    for (const Line& line : passage.lines) {
      if (line.style == Line::Style::command) {
        if (!contains(shown_above, line.text))
          (next_steps.empty() ? content : next_steps) += to_copy(line.text);
      } else if (line.text.starts_with(kNext)) {
        next_steps += line_of_prose(line.text.substr(kNext.size()));
      } else {
        content += paragraph(line.text, line.style == Line::Style::row ? "aligned" : "");
      }
    }
    if (!passage.names.empty()) content += to_copy(join(passage.names, ","), "the metrics", "");
    html +=
        fill("passage", {{"label", passage.label}, {"content", content += proof_of(passage, report, file)}});
    if (!next_steps.empty())
      html += fill("passage", {{"label", "Next"}, {"content", fill("steps", {{"content", next_steps}})}});
  }
  return html;
}

Html searchable(const std::string& name, const std::string& about, const Html& more, const Strings& metrics) {
  Html items;
  for (const auto& metric : metrics) items += fill("item", {{"text", metric}});
  return fill("group", {{"name", name}, {"about", about}, {"more", more}, {"items", items}});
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
    const auto passes = static_cast<std::size_t>(plan.groups[i].replay_passes.value_or(0));
    runs += searchable(
        fmt::format("Run {}", i + 1),
        fmt::format("{}, {}{}", count_of(metrics.size(), "metric"),
                    passes == 0 ? "" : count_of(passes, "pass") + ", ", describe_contents(metrics)),
        to_copy(command_for_group(report, i), fmt::format("the command of run {}", i + 1)), metrics);
  }
  html += folded_if_many(plan.groups.size(), "Show all " + count_of(plan.groups.size(), "run"), runs);
  std::map<ExclusionReason, Strings> by_reason;
  for (const Exclusion& each : plan.excluded) by_reason[each.reason].push_back(each.metric);
  for (const auto& [reason, names] : by_reason) {
    html += searchable(fmt::format("Left out ({})", kExclusionNames.of(reason)),
                       count_of(names.size(), "metric"), paragraph(describe(reason)), names);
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
  // A report may be saved as a page, and the page saves it as JSON.
  std::filesystem::path name = name_for_reader(path);
  const std::string file = lower(name.string()).ends_with(".html") ? name.replace_extension(".json") : name;
  const std::vector<Passage> all = passages(report, file);
  const Opening opening = opening_of(report, all);
  const Html body = answer(all, report, file, opening.commands);
  const bool opening_needs_file =
      contains(join(opening.commands, "\n"), file) && report.resume_command.empty();
  const bool body_needs_file = contains(body.markup(), Html(" " + shell_quote(file)).markup());
  const Html save = fill("save", {{"file", file},
                                  {"why", opening_needs_file || body_needs_file
                                              ? "The commands on this page that name this file need it."
                                              : ""}});
  Html first =
      section("The command to paste", opening_needs_file ? Html(opening.html) += save : opening.html);
  Html sections = section("The other fixes in full", other_long_commands(report));
  (report.task == Task::group ? first : sections) += section("Groups", groups(report));
  sections += section("Controls", table(control_rows(report)));
  sections += section("Which units conflict", conflict_map(report));
  sections += section("How the search narrowed", probe_picture(report));
  sections += section("Kernels", table(kernel_rows(report)));
  sections += section("Versions", table(fact_rows(report)));
  return fill("page", {{"verdict", report.likeness && !report.likeness->reproduced
                                       ? "not reproduced"
                                       : std::string(name_of(report.verdict))},
                       {"mood", is_good_news(report) ? "good" : ""},
                       {"headline", prose(headline(report))},
                       {"first", first},
                       {"passages", body},
                       {"save", opening_needs_file ? Html{} : save},
                       {"sections", sections},
                       {"footer", footer(report)},
                       {"style", Html::as_it_is(kPageStyle)},
                       {"script", Html::as_it_is(kPageScript)},
                       {"json", Html::as_it_is(replace_all(json, "<", "\\u003c"))}})
             .markup() +
         "\n";
}

}  // namespace metric_bisect
