#include "cli/probing.h"

#include <fmt/format.h>
#include <malloc.h>

#include "base/error.h"
#include "base/files.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "diagnosis/diagnose.h"
#include "process/interrupt.h"
#include "report/redact.h"
#include "report/text.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

void tell_how_to_resume(const Job& job, const std::string& unsaved_journal) {
  Strings command = job.invocation;
  if (job.journal.empty()) {
    const std::string path = unsaved_journal.empty()
                                 ? fresh_path("metric-bisect-run", ".journal")
                                 : write_fresh_file("metric-bisect-run", ".journal", unsaved_journal);
    command.insert(command.begin() + 2, {"--journal", path});
  }
  tell("Interrupted. To resume, with no finished probe repeated, run:\n  " + shell_join(command));
}

// Returns the path, or nothing if the report need not be saved.
std::string save(const Report& report, const Options& options) {
  std::string out = options.text("out");
  if (!out.empty()) replace_file(out, report_to_json(report));
  const bool wanted =
      report.command == "diagnose" || (report.command == "group" && report.verdict == kInconclusive);
  if (!out.empty() || options.has("json") || !wanted) return out;
  return write_fresh_file("metric-bisect-report", ".json", report_to_json(report));
}

void print(const Report& report, const std::string& path, const Options& options, const std::string& format) {
  if (options.has("json")) {
    write_stdout(report_to_json(report));
  } else if (format == "text") {
    write_stdout(to_text(report, path));
  } else {
    // Stdout is for a program, so what was left out goes to the user.
    if (!report.plan || !report.plan->excluded.empty()) tell(to_text(report, path));
    if (report.plan) write_stdout(format_groups(report, format, options));
  }
}

}  // namespace

Report probe_and_print(const Options& options, const Arguments& arguments, const std::string& format) {
  Job job = job_from(options, arguments);
  check_out(options, arguments.program);
  const auto rules = load_rules(options.texts("rules"));
  catch_interrupts();
  Diagnosis diagnosis = diagnose(job, *rules);
  clear_progress();
  // With 150,000 names, writing the report needs the room that the list and the search took.
  job.metrics = {};
  malloc_trim(0);
  Report report = options.has("redact") ? redacted(std::move(diagnosis.report)) : std::move(diagnosis.report);
  if (report.unfinished == Interrupted().what()) tell_how_to_resume(job, diagnosis.unsaved_journal);
  std::string path;
  try {
    path = save(report, options);
  } catch (const UserError&) {
    // The answer may have taken hours.
    print(report, "", options, format);
    throw;
  }
  print(report, path, options, format);
  return report;
}

}  // namespace metric_bisect
