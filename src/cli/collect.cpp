#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "cli/collection_output.h"
#include "cli/job_options.h"
#include "cli/output.h"
#include "cli/selection_options.h"
#include "cli/terminal.h"
#include "collect/planned_collection.h"
#include "diagnose/diagnose.h"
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

std::vector<Strings> groups_given(const Options& options) {
  std::vector<Strings> groups;
  for (const auto& text : options.texts("group")) {
    if (groups.emplace_back(split(text, ",")).empty())
      throw UserError("a --group is empty. Give it names of metrics, such as a,b,c.");
  }
  return groups;
}

// The first launch of a kernel may be a warm-up that is unlike the rest.
constexpr std::int64_t kOverviewSample = 3;

void require_traceable(const Options& options, const Target& target) {
  if (target.program.empty() || !backend_of(target).is_library)
    throw UserError(
        "collect needs a program after -- to time its kernels, and --metrics or a report for any other "
        "profiler than its own. See metric-bisect collect --help.");
  for (const char* name : {"replay", "mode", "journal"}) {
    if (options.has(name))
      throw UserError(fmt::format("--{} is about metrics. Add --metrics, or leave it out.", name));
  }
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
  Options options("collect [REPORT|--metrics SPEC] [--out FILE] [--timeline FILE] [-- APP ARGS...]",
                  "Runs your program, shows where the GPU's time goes, and writes one table with a row for "
                  "each launch. With no metrics it "
                  "only times the kernels, which needs no counters and no root.",
                  {"collect -- python train.py", "collect --timeline run.json.gz -- python train.py",
                   "collect --metrics overview -- python train.py",
                   "collect --metrics dram__bytes,smsp__inst_executed --out data.csv -- ./app",
                   "collect report.json --profiler ncu --native runs --out data.json -- ./app"});
  options.allow_operands();
  add_profiler_options(options);
  add_metrics_option(options);
  options.add_repeatable("group", "A,B,C",
                         "in place of --metrics: the metrics of one run, which are not split or joined");
  options.add_choice("replay", "MODE",
                     "how to make several passes: auto (default), kernel, application or rotate",
                     kReplayNames.all());
  add_table_options(options);
  add_timeline_option(options);
  options.add_value("native", "DIR", "keep each group's .ncu-rep or .nvprof file here");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  const std::size_t lists =
      options.operands().size() + (options.has("metrics") ? 1 : 0) + (options.has("group") ? 1 : 0);
  if (lists > 1) {
    throw UserError(
        "collect takes one report or --metrics or --group, and then -- and the program. See metric-bisect "
        "collect "
        "--help.");
  }
  options.choice("format");
  const Replay replay = options.choice_of("replay", kReplayNames);

  if (options.has("table") && table_kind(options) == TableKind::launches && replay == Replay::rotate)
    throw UserError("--replay rotate gives a row for each kernel, and none for a launch. Leave --table out.");

  const bool has_program = !arguments.program.empty() || options.has("run");
  std::optional<Report> report;
  if (!options.operands().empty()) report = load_plan(options.operands()[0], has_program);
  Job job = job_from(options, arguments,
                     report ? usual_target(report->target, !arguments.program.empty()) : Target{});
  if (options.has("group")) job.metrics = spec_of_names(split(join(options.texts("group"), ","), ","));
  if (lists == 0) require_traceable(options, job.target);
  // Rotation has no row for a single launch, and an overview has values for only a few.
  const bool is_overview =
      job.metrics.has_overview() && backend_of(job.target).is_library && !job.target.program.empty();
  const TableKind kind = replay == Replay::rotate || (is_overview && !options.has("table"))
                             ? TableKind::kernels
                             : table_kind(options);
  if (options.has("native") && !backend_of(job.target).command_line)
    throw UserError("only ncu and nvprof have files of their own for --native. Add --profiler ncu.");
  if (kind == TableKind::kernels && job.target.selection.per_kernel && !backend_of(job.target).is_library) {
    throw UserError(
        fmt::format("{} does not count the launches that --per-kernel passes over, so --table kernels would "
                    "rank a sample. "
                    "Use --profiler cupti, or leave one of the two out.",
                    backend_of(job.target).name));
  }
  OutputFile file(options, arguments, kTableFile);
  const std::optional<OutputFile> timeline = timeline_file(options, arguments);
  const TableOutput output = table_output(options, kind);
  if (!options.has("out") && !options.has("json") && isatty(STDOUT_FILENO) != 0)
    file.use_fresh_name(output.as_json ? "metric-bisect-table.json" : "metric-bisect-table.csv");
  job.on_program_output = [has_stdout = file.is_named() && !options.has("json")](Stream stream,
                                                                                 std::string_view bytes) {
    show_program_output(has_stdout && stream == Stream::output ? STDOUT_FILENO : STDERR_FILENO, bytes);
  };
  tell_of_inherited_filters(options, job.target.selection);

  const auto rules = load_rules(options.texts("rules"));
  catch_interrupts();
  const bool beside_out = options.has("out") && !is_stream(options.text("out"));
  const bool has_sampled_totals =
      kind == TableKind::kernels && job.target.selection.per_kernel && replay != Replay::rotate;
  PlannedCollection result = collect(
      job, report,
      {.find_groups = [&](const Job& check) { return diagnose(check, *rules).report; },
       .groups = groups_given(options),
       .replay = replay,
       .needs_time = kind == TableKind::kernels,
       .uses_counters = lists > 0,
       .traces = lists == 0 || is_overview || has_sampled_totals,
       .sample = is_overview && replay != Replay::rotate ? std::optional(kOverviewSample) : std::nullopt,
       .native_folder = options.text("native"),
       .journal_stem = beside_out ? options.text("out") : "metric-bisect-collect"},
      *rules);
  const Strings notes = to_text(result.collection.notes);
  const bool is_whole = result.collection.is_complete() && !result.interrupted;
  const WrittenCollection written =
      write_collection(std::move(result.collection), is_whole, file, output, *rules);
  const bool lacks_timeline = timeline && !save_timeline(result.timeline, *timeline).is_whole;
  for (const auto& note : notes) tell(note);
  if (!has_program) tell("No program was given after --, so the built-in kernel was used.");
  Strings again = arguments.invocation;
  if (!result.journal.empty() && !options.has("journal"))
    again.insert(again.begin() + 2, {"--journal", result.journal});
  const std::string ending = result.interrupted ? "The collection was interrupted. " : "";
  if (!result.journal.empty()) {
    tell(ending +
         "To collect only the missing groups, if the program and its input have not changed, run:\n  " +
         shell_join(again));
  } else if (result.interrupted) {
    tell(ending + "Nothing of it can be resumed. To start again, run:\n  " + shell_join(again));
  }
  if (result.interrupted) return exit_code::kInconclusive;
  return written.is_whole && !lacks_timeline ? exit_code::kAnswered : exit_code::kFailed;
}

}  // namespace metric_bisect
