#include <fmt/format.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "cli/job_options.h"
#include "cli/output.h"
#include "cli/selection_options.h"
#include "cli/terminal.h"
#include "diagnose/planned_collection.h"
#include "process/interrupt.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

// Of someone's report, only what cannot start a program.
Target usual_target(const Target& planned, bool has_program) {
  Target target{.mode = planned.mode};
  if (backend_of(planned).command_line) target.profiler = planned.profiler;
  if (has_program) target.selection = planned.selection;
  return target;
}

Report load_plan(const std::string& path, bool has_program) {
  Report report = load_report(path);
  if (!report.plan || report.plan->groups.empty()) {
    throw UserError(
        fmt::format("the report {} has no groups to run: its verdict is {}. Put that right, and run diagnose "
                    "again without --first.",
                    path, name_of(report.verdict)));
  }
  if (!has_program && (!report.target.program.empty() || !report.target.run.empty()))
    throw UserError(
        "collect never runs a program that only a report names. Give it after --, or with --run.");
  return report;
}

// A filter that the user did not type changes what the table holds, so they are told of it.
void tell_of_inherited_filters(const Options& options, const Selection& selection) {
  const Strings words = selection_words(selection);
  Strings inherited;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    if (options.has(words[i].substr(2).c_str())) continue;
    inherited.push_back(words[i]);
    if (i + 1 < words.size()) inherited.push_back(words[i + 1]);
  }
  if (!inherited.empty())
    tell("The report's filters apply, so only some launches are profiled: " + shell_join(inherited));
}

}  // namespace

int run_collect(const Arguments& arguments) {
  Options options(
      "collect REPORT|--metrics SPEC [--out FILE] [-- APP ARGS...]",
      "Collects metrics from your program, and writes one table with a row for each launch. It runs a "
      "report's plan, or makes its own.",
      {"collect --metrics dram__bytes,smsp__inst_executed --out data.csv -- ./app",
       "collect --metrics @list.txt --per-kernel 3 --table kernels -- python train.py",
       "collect report.json --profiler ncu --native runs --out data.json -- ./app"});
  options.allow_operands();
  add_profiler_options(options);
  add_metrics_option(options);
  options.add_choice("replay", "MODE",
                     "how to make several passes: auto (default), kernel, application or rotate",
                     kReplayNames.all());
  add_table_options(options);
  options.add_value("native", "DIR", "keep each group's .ncu-rep or .nvprof file here");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.operands().size() + (options.has("metrics") ? 1 : 0) != 1) {
    throw UserError(
        "collect takes one report or --metrics, and then -- and the program. See metric-bisect collect "
        "--help.");
  }
  options.choice("format");
  const Replay replay = options.choice_of("replay", kReplayNames);
  // Rotation has no row for a single launch.
  const TableKind kind = replay == Replay::rotate ? TableKind::kernels : table_kind(options);
  if (options.has("table") && table_kind(options) == TableKind::launches && replay == Replay::rotate)
    throw UserError("--replay rotate gives a row for each kernel, and none for a launch. Leave --table out.");

  const bool has_program = !arguments.program.empty() || options.has("run");
  std::optional<Report> report;
  if (!options.operands().empty()) report = load_plan(options.operands()[0], has_program);
  const Job job = job_from(options, arguments,
                           report ? usual_target(report->target, !arguments.program.empty()) : Target{});
  if (options.has("native") && !backend_of(job.target).command_line)
    throw UserError("only ncu and nvprof have files of their own for --native. Add --profiler ncu.");
  if (kind == TableKind::kernels && job.target.selection.per_kernel && !backend_of(job.target).is_library) {
    throw UserError(
        fmt::format("{} does not count the launches that --per-kernel passes over, so --table kernels would "
                    "rank a sample. "
                    "Use --profiler cupti, or leave one of the two out.",
                    backend_of(job.target).name));
  }
  const OutputFile file(options, arguments, kTableFile);
  tell_of_inherited_filters(options, job.target.selection);

  const auto rules = load_rules(options.texts("rules"));
  catch_interrupts();
  const bool beside_out = options.has("out") && !is_stream(options.text("out"));
  const PlannedCollection result =
      collect(job, report,
              {.replay = replay,
               .needs_time = kind == TableKind::kernels,
               .native_folder = options.text("native"),
               .journal_stem = beside_out ? options.text("out") : "metric-bisect-collect"},
              *rules);
  const Collection& collection = result.collection;
  write_table(collection.merged, file, table_output(options, kind),
              collection.is_complete() && !result.interrupted);
  for (const auto& note : to_text(collection.notes)) tell(note);
  if (!has_program) tell("No program was given after --, so the built-in kernel was used.");
  if (!result.journal.empty()) {
    Strings again = arguments.invocation;
    if (!options.has("journal")) again.insert(again.begin() + 2, {"--journal", result.journal});
    tell("To collect only the missing groups, if the program and its input have not changed, run:\n  " +
         shell_join(again));
  }
  if (result.interrupted) return exit_code::kInconclusive;
  return collection.is_complete() ? exit_code::kAnswered : exit_code::kFailed;
}

}  // namespace metric_bisect
