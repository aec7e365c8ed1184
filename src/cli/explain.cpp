#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "report/ticket.h"
#include "report/triage_text.h"
#include "store/triage_json.h"
#include "triage/inbox.h"

namespace metric_bisect {
namespace {

// The format of the file, if there is one, and otherwise that of standard output.
std::string explanation_format(const Options& options) {
  const std::string out = lower(options.text("out"));
  if (options.has("format")) return options.choice("format");
  if (options.has("json")) return "json";
  if (out.ends_with(".csv")) return "csv";
  if (out.ends_with(".md")) return "markdown";
  return out.empty() ? "text" : "json";
}

FileKind explanation_file(const std::string& format) {
  if (format == "csv") return {"sheet", R"(\Apath,verdict,rule,)", false};
  if (format == "markdown") return {"reply", R"(\A## metric-bisect: )", false};
  if (format == "json")
    return {"result of explain", R"(\A\{\s*"format": *"metric-bisect/explanation")", false};
  return {"file", R"(\A\z)", false};
}

std::string render_inbox(const Inbox& inbox, const std::string& format, const Screen& screen) {
  if (format == "csv") return to_sheet(inbox);
  if (format == "markdown") return to_reply(inbox);
  return format == "json" ? inbox_to_json(inbox) : to_text(inbox, screen);
}

}  // namespace

int run_explain(const Arguments& arguments) {
  Options options("explain PATH... | -",
                  "Names the cause in each log, with its fix. A PATH may also be a folder, a gzip, tar or "
                  "zip file, a report, "
                  "doctor's JSON or a bundle. Exits 1 if a log shows neither a known cause nor a good end.",
                  {"explain ncu.log", "explain inbox --format csv --out sheet.csv",
                   "explain bundle.tar.gz --format markdown"});
  options.allow_operands();
  options.add_choice("platform", "NAME",
                     "show only the fixes for bare-metal, container, rented, jetson or wsl",
                     platform_names());
  options.add_repeatable("rules", "PATH", "a rule file or folder, on top of the stock rules");
  options.add_choice("format", "FORMAT", "text (default), json, csv for a sheet, or markdown for a reply",
                     {"text", "json", "csv", "markdown"});
  options.add_flag("json", "print one JSON document");
  add_out_option(options,
                 "save the answer here: as JSON, unless --format or a name in .csv or .md says otherwise");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.operands().empty())
    throw UserError("explain needs a log: give its path, or - for standard input.");
  options.refuse_together("format", "json");
  const std::string format = explanation_format(options);
  const OutputFile file(options, arguments, explanation_file(format));
  const Inbox inbox = read_inbox(options.operands(), *load_rules(options.texts("rules")),
                                 options.has("platform") ? options.choice("platform") : "");

  bool is_whole = true;
  for (const SkippedFile& skipped : inbox.skipped) {
    if (skipped.is_fault) tell("metric-bisect: " + to_text(skipped));
    is_whole = is_whole && !skipped.is_fault;
  }
  if (inbox.logs.empty() && !is_whole) return exit_code::kBadInput;
  if (inbox.logs.empty() && inbox.skipped.empty())
    throw UserError("there is no file in " + join(options.operands(), ", ") +
                    ". Give a log, or a folder that has some.");
  if (file.is_named()) file.write(render_inbox(inbox, format, {}), is_whole);
  write_stdout(render_inbox(inbox, file.is_named() && !options.has("json") ? "text" : format,
                            screen_of(STDOUT_FILENO)));
  if (!is_whole) return exit_code::kBadInput;
  const bool needs_a_person =
      inbox.logs.empty() || std::any_of(inbox.logs.begin(), inbox.logs.end(), [](const auto& log) {
        return log.verdict == Verdict::of(Category::unknown) || log.verdict.is_inconclusive();
      });
  return needs_a_person ? exit_code::kFailed : exit_code::kAnswered;
}

}  // namespace metric_bisect
