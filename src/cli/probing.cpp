#include "cli/probing.h"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "cli/group_output.h"
#include "cli/selection_options.h"
#include "cli/terminal.h"
#include "diagnose/diagnose.h"
#include "lint/linter.h"
#include "process/interrupt.h"
#include "report/html.h"
#include "report/redact.h"
#include "report/review_text.h"
#include "report/text.h"
#include "scripts/script_diagnosis.h"
#include "scripts/script_secrets.h"
#include "store/documents.h"
#include "triage/likeness.h"

namespace metric_bisect {
namespace {

std::string save_under_fresh_name(const std::string& name, std::string_view text, bool is_private) {
  return save_anywhere(
      name, [&](const ByteSink& sink) { sink(text); }, is_private);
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

// Saves a journal if the run had none, and puts the command that resumes it in the report.
void prepare_to_resume(Diagnosis& diagnosis, const Options& options, const Arguments& arguments) {
  const std::optional<Stop>& stop = diagnosis.report.stop;
  if (!stop || !stop->can_be_resumed()) return;
  const bool was_interrupted = stop->reason == StopReason::interrupted;
  if (!was_interrupted && diagnosis.report.probes.empty()) return;
  Strings command =
      stop->reason == StopReason::probe_budget ? without_probe_budget(arguments) : arguments.invocation;
  if (!options.has("journal")) {
    const std::string path =
        save_under_fresh_name("metric-bisect-run.journal", diagnosis.unsaved_journal, true);
    if (path.empty())
      return tell(
          "No folder could take a journal, so this run cannot be resumed. Give --journal FILE next time.");
    command.insert(command.begin() + 2, {"--journal", path});
  }
  diagnosis.report.resume_command = std::move(command);
}

void tell_how_to_resume(const Report& report) {
  if (!report.stop || report.resume_command.empty()) return;
  tell(fmt::format("{}. To resume, with no finished probe repeated, run:\n  {}",
                   report.stop->reason == StopReason::interrupted ? "Interrupted" : "Stopped early",
                   shell_join(report.resume_command)));
}

bool saves_a_page(const Options& options) { return lower(options.text("out")).ends_with(".html"); }

// Returns the path, or nothing if the report need not be saved.
std::string save(const Report& report, const OutputFile& file, const Options& options) {
  // For a script with a call that is out of reach, no later run would give a fuller answer.
  const bool is_final = !report.calls.empty() && report.stop && !report.stop->can_be_resumed();
  const bool is_whole =
      (!report.verdict.is_inconclusive() || is_final) && (report.task != Task::group || report.plan);
  if (saves_a_page(options)) {
    // The page is made from the document, which has the secrets masked.
    const std::string json = report_to_json(report);
    const std::string path = options.text("out");
    return file.write(to_html(parse_report(json, path), report.redacted ? "" : path, json), is_whole);
  }
  if (!options.text("out").empty()) return file.write(report_to_json(report), is_whole);
  const bool wanted =
      report.task == Task::diagnose || (report.task == Task::group && report.verdict.is_inconclusive());
  return options.has("json") || !wanted
             ? ""
             : save_under_fresh_name("metric-bisect-report.json", report_to_json(report), false);
}

void print(const Report& report, const std::string& path, const Options& options, const std::string& format) {
  const auto grid = [&](const Screen& screen) {
    const Strings chips = chips_from(options);
    return to_grid({report}, chips.empty() ? Strings{report.target.chip} : chips, false, screen);
  };
  const bool has_remarks = !report.review.remarks.empty();
  const std::string omissions = report.task == Task::group ? describe_omissions(report) : "";
  if (options.has("json")) {
    if (!omissions.empty()) tell(omissions);
    write_stdout(report_to_json(report));
  } else if (format == "text") {
    const bool is_about_names = report.task == Task::check && !report.target.needs_gpu && has_remarks;
    write_stdout(is_about_names ? grid(screen_of(STDOUT_FILENO))
                                : to_text(report, path, screen_of(STDOUT_FILENO)));
  } else {
    // Stdout is for a program, so what was left out goes to the user.
    const Screen screen{screen_of(STDERR_FILENO).width};
    if (has_remarks || !report.plan || !omissions.empty())
      tell(has_remarks ? grid(screen) : to_text(report, path, screen));
    if (report.plan) write_stdout(format_groups({report}, format, options));
  }
}

}  // namespace

Probed probe_and_print(const Options& options, const Arguments& arguments, const std::string& format,
                       const BeforePrinting& before_printing) {
  Probed probed{job_from(options, arguments)};
  Job& job = probed.job;
  const OutputFile file(options, arguments, saves_a_page(options) ? kPageFile : kReportFile);
  probed.rules = load_rules(options.texts("rules"));
  catch_interrupts();
  Diagnosis& diagnosis = probed.diagnosis;
  const Target& target = job.target;
  // With these options the user has said that the command is the program, or that it must not run to its end.
  const bool is_program =
      backend_of(target).is_framework || lower(options.text("profiler")) == "cupti" || target.selection.kill;
  const bool may_call_profiler = target.typed_command.empty() && !target.program.empty() && !is_program;
  if (job.task == Task::diagnose && may_call_profiler) {
    diagnosis = diagnose_script_or_program(job, *probed.rules);
  } else if (job.task == Task::diagnose) {
    with_secrets_remembered(target, [&] { diagnosis = diagnose(job, *probed.rules); });
  } else {
    diagnosis = std::move(lint({job}, *probed.rules, consumer_of(format)).front());
  }
  const bool has_read_a_pipe = job.target.input_name.empty() && has_input(job.target.input_path);
  if (has_read_a_pipe)
    diagnosis.report.notes.push_back(
        say("Every run was given what metric-bisect's own standard input held. Give the same to any command "
            "that you run from here."));
  clear_progress();
  // With 150,000 names, writing the report needs the room that the list and the search took.
  job.metrics = {};
  malloc_trim(0);

  // The answer may have taken hours, so it is printed whatever cannot be written.
  std::exception_ptr failure;
  const auto try_to = [&](const auto& write) {
    try {
      write();
    } catch (const UserError&) {
      failure = std::current_exception();
    }
  };
  if (before_printing) try_to([&] { before_printing(diagnosis, *probed.rules); });
  // A journal that was begun before the pipe was read could not tell other input from this.
  if (!has_read_a_pipe || options.has("journal")) prepare_to_resume(diagnosis, options, arguments);
  if (job.like && job.task == Task::diagnose)
    compare_with(*job.like, options.has("metrics"), diagnosis.report);
  const std::optional<Report> public_report =
      options.has("redact") ? std::optional(redacted(diagnosis.report)) : std::nullopt;
  const Report& report = public_report ? *public_report : diagnosis.report;
  std::string path;
  try_to([&] { path = save(report, file, options); });
  tell_how_to_resume(diagnosis.report);
  // With --out -, the report has gone to stdout already.
  if (!is_standard_output(path)) {
    if (is_stream(path)) path.clear();
    // A redacted answer is for sharing, and a folder's name is private.
    if (report.redacted && contains(path, "/"))
      tell("The report is " + printable(std::exchange(path, {})) + ".");
    print(report, path, options, format);
  }
  if (failure) std::rethrow_exception(failure);
  return probed;
}

}  // namespace metric_bisect
