#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "cli/group_output.h"
#include "cli/terminal.h"
#include "report/html.h"
#include "report/markdown.h"
#include "report/redact.h"
#include "report/review_text.h"
#include "report/text.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

std::string format_from(const Options& options) {
  const std::string out = lower(options.text("out"));
  if (options.has("format")) return options.choice("format");
  if (options.has("json") || out.ends_with(".json")) return "json";
  if (out.ends_with(".html")) return "html";
  return out.ends_with(".md") ? "markdown" : "text";
}

FileKind kind_of_file(const std::string& format) {
  if (format == "json") return {kReportFile.name, kReportFile.mark, false};
  if (format == "toml") return kPlanFile;
  if (format == "html") return {kPageFile.name, kPageFile.mark, false};
  if (format == "markdown") return {"Markdown report", R"(\A## metric-bisect: )", false};
  if (format == "text") return {"text report", R"((?m)^Report: .*\n\d[\d,]* (?:probe|run))", false};
  if (format == "shell") return {"script", R"(\A#!/bin/sh\n# Profiles a program once for each group)", false};
  // Nothing tells a list of ours from the user's own.
  return {"file", R"(\A\z)", false};
}

std::string render(const Report& report, const std::string& path, const std::string& format,
                   const Options& options) {
  if (format == "text")
    return to_text(report, path, options.has("out") ? Screen{} : screen_of(STDOUT_FILENO));
  if (format == "markdown") return to_markdown(report, path);
  if (format == "html") return to_html(report, path, report_to_json(report));
  return format == "json" ? report_to_json(report) : format_groups({report}, format, options);
}

}  // namespace

int run_report(const Arguments& arguments) {
  Options options("report FILE [--format FORMAT]", "Shows a saved report in another form. It runs nothing.",
                  {"report report.json --format html --out report.html",
                   "report report.json --format markdown --redact"});
  options.allow_operands();
  Strings formats{"text", "markdown", "html", "json"};
  append(formats, group_formats());
  options.add_choice("format", "FORMAT", "text (default), markdown, html, json, or one of group's formats",
                     formats);
  options.add_flag("json", "the same as --format json");
  options.add_flag("redact", "leave out user, host, path, argument and kernel names");
  add_out_option(options, "write it here, and not to stdout");
  add_group_format_options(options);
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.operands().size() != 1)
    throw UserError("report takes one JSON report. See metric-bisect report --help.");
  options.refuse_together("format", "json");
  const std::string format = format_from(options);
  const OutputFile file(options, arguments, kind_of_file(format));
  // An older release saved secrets, and writing a report masks them.
  Report report = parse_report(report_to_json(load_report(options.operands()[0])), options.operands()[0]);
  if (options.has("redact")) report = redacted(std::move(report));
  const std::string text =
      render(report, report.redacted ? "report.json" : options.operands()[0], format, options);
  if (const std::string omissions = describe_omissions(report);
      !omissions.empty() && contains(group_formats(), format))
    tell(omissions);
  if (options.has("out")) file.write(text, !contains(group_formats(), format) || has_usable_groups({report}));
  if (!options.has("out") || options.has("json")) write_stdout(text);
  return exit_code::kAnswered;
}

}  // namespace metric_bisect
