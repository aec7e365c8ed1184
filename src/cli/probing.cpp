#include "cli/probing.h"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "cli/output.h"
#include "cli/selection_options.h"
#include "cli/terminal.h"
#include "diagnose/diagnose.h"
#include "process/interrupt.h"
#include "report/redact.h"
#include "report/text.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

// Tries the current folder, the folder of --out and the temporary folder. Empty if none can be written.
std::string save_anywhere(const char* stem, const char* extension, const std::string& text,
                          const Options& options) {
  const std::string out = options.text("out");
  Strings folders{""};
  if (!out.empty() && !is_stream(out)) folders.push_back(std::filesystem::path(out).parent_path());
  append(folders, {environment_variable("TMPDIR"), "/tmp"});
  for (const auto& folder : folders) {
    try {
      return write_fresh_file(std::filesystem::path(folder) / stem, extension, text);
    } catch (const UserError&) {
      continue;
    }
  }
  return {};
}

// Probes from a journal count against --max-probes, so with that option a resumed run would get no further.
Strings without_probe_budget(const Arguments& arguments) {
  Strings words{arguments.invocation[0], arguments.command};
  for (auto word = arguments.options.begin(); word != arguments.options.end(); ++word) {
    if (*word == "--max-probes" && word + 1 != arguments.options.end()) {
      ++word;
    } else if (!word->starts_with("--max-probes=")) {
      words.push_back(*word);
    }
  }
  if (!arguments.program.empty()) words.emplace_back("--");
  append(words, arguments.program);
  return words;
}

void tell_how_to_resume(const Diagnosis& diagnosis, const Options& options, const Arguments& arguments) {
  const std::optional<Stop>& stop = diagnosis.report.stop;
  if (!stop || !stop->can_be_resumed()) return;
  const bool was_interrupted = stop->reason == StopReason::interrupted;
  if (!was_interrupted && diagnosis.report.probes.empty()) return;
  Strings command =
      stop->reason == StopReason::probe_budget ? without_probe_budget(arguments) : arguments.invocation;
  if (!options.has("journal")) {
    const std::string path =
        save_anywhere("metric-bisect-run", ".journal", diagnosis.unsaved_journal, options);
    if (path.empty())
      return tell(
          "No folder could take a journal, so this run cannot be resumed. Give --journal FILE next time.");
    command.insert(command.begin() + 2, {"--journal", path});
  }
  tell(fmt::format("{}. To resume, with no finished probe repeated, run:\n  {}",
                   was_interrupted ? "Interrupted" : "Stopped early", shell_join(command)));
}

// Returns the path, or nothing if the report need not be saved.
std::string save(const Report& report, const Options& options) {
  std::string out = options.text("out");
  if (!out.empty()) replace_file(out, report_to_json(report));
  const bool wanted =
      report.task == Task::diagnose || (report.task == Task::group && report.verdict.is_inconclusive());
  if (!out.empty() || options.has("json") || !wanted) return out;
  return save_anywhere("metric-bisect-report", ".json", report_to_json(report), options);
}

void print(const Report& report, const std::string& path, const Options& options, const std::string& format) {
  if (options.has("json")) {
    write_stdout(report_to_json(report));
  } else if (format == "text") {
    write_stdout(to_text(report, path, screen_of(STDOUT_FILENO)));
  } else {
    // Stdout is for a program, so what was left out goes to the user.
    if (!report.plan || !report.plan->excluded.empty())
      tell(to_text(report, path, {screen_of(STDERR_FILENO).width}));
    if (report.plan) write_stdout(format_groups(report, format, options));
  }
}

bool needs_input(const Report& report) {
  return !report.findings.empty() && report.findings[0].signature.rule == kReadsInput;
}

}  // namespace

Probed probe_and_print(const Options& options, const Arguments& arguments, const std::string& format,
                       const BeforePrinting& before_printing) {
  Probed probed{job_from(options, arguments)};
  Job& job = probed.job;
  check_out(options, arguments.program);
  probed.rules = load_rules(options.texts("rules"));
  catch_interrupts();
  Diagnosis& diagnosis = probed.diagnosis;
  diagnosis = diagnose(job, *probed.rules);
  if (needs_input(diagnosis.report) && job.journal.empty() && take_standard_input(job)) {
    // The first diagnosis has given the notices already.
    Job again = job;
    again.on_notice = nullptr;
    diagnosis = diagnose(again, *probed.rules);
    diagnosis.report.notes.push_back(say(
        "The program reads its standard input, so every run was given what metric-bisect's own input held."));
  }
  clear_progress();
  // With 150,000 names, writing the report needs the room that the list and the search took.
  job.metrics = {};
  malloc_trim(0);
  tell_how_to_resume(diagnosis, options, arguments);
  // The answer may have taken hours, so it is printed whatever cannot be written.
  std::exception_ptr failure;
  const auto try_to = [&](const auto& write) {
    try {
      write();
    } catch (const UserError&) {
      failure = std::current_exception();
    }
  };
  if (before_printing) try_to([&] { before_printing(diagnosis); });
  const std::optional<Report> public_report =
      options.has("redact") ? std::optional(redacted(diagnosis.report)) : std::nullopt;
  const Report& report = public_report ? *public_report : diagnosis.report;
  std::string path;
  try_to([&] { path = save(report, options); });
  // With --out -, the report has gone to stdout already.
  if (!is_standard_output(path)) {
    if (is_stream(path)) path.clear();
    print(report, report.redacted && options.has("out") && !path.empty() ? "report.json" : path, options,
          format);
  }
  if (failure) std::rethrow_exception(failure);
  return probed;
}

}  // namespace metric_bisect
