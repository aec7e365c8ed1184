#include "diagnosis/collect.h"

#include <fmt/format.h>

#include <cstdio>

#include "base/error.h"
#include "cli/job_options.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "process/interrupt.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

// Of someone's report, only what cannot start a program.
Target usual_target(const Target& planned, bool has_program) {
  Target target{.mode = planned.samples() ? planned.mode : "range"};
  if (planned.profiler == "ncu" || planned.profiler == "nvprof") target.profiler = planned.profiler;
  if (has_program) target.kernel = planned.kernel;
  if (has_program) target.launch_count = planned.launch_count;
  return target;
}

}  // namespace

int run_collect(const Arguments& arguments) {
  Options options("collect REPORT [--out FILE] [-- APP ARGS...]",
                  "Runs each group of a report's plan, and writes one table with a row for each "
                  "launch.\nAfter a failure, the same command runs only the groups that are missing.",
                  {"collect report.json --out data.csv -- ./app",
                   "collect report.json --profiler ncu --native runs --out data.json -- ./app"});
  options.allow_operands();
  add_profiler_options(options);
  add_table_options(options);
  options.add_value("native", "DIR", "keep each group's .ncu-rep or .nvprof file here");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.operands().size() != 1)
    throw UserError(
        "collect takes one report, and then -- and the program. See metric-bisect collect --help.");
  options.choice("format", {"csv", "json"});
  const std::string& path = options.operands()[0];
  const Report report = load_report(path);
  if (!report.plan || report.plan->groups.empty()) {
    throw UserError(
        fmt::format("the report {} has no groups to run: its verdict is {}. Put that right, and run diagnose "
                    "again without --first.",
                    path, report.verdict));
  }
  const bool has_program = !arguments.program.empty() || options.has("run");
  if (!has_program && (!report.target.program.empty() || !report.target.run.empty())) {
    throw UserError(
        "collect never runs a program that only a report names. Give it after --, or with --run.");
  }
  const Job job = job_from(options, arguments, usual_target(report.target, !arguments.program.empty()));
  if (options.has("native") && job.target.profiler != "ncu" && job.target.profiler != "nvprof") {
    throw UserError("only ncu and nvprof have files of their own for --native. Add --profiler ncu.");
  }
  Strings inputs = arguments.program;
  inputs.push_back(path);
  check_out(options, inputs);
  const auto rules = load_rules(options.texts("rules"));

  catch_interrupts();
  const bool beside_out = options.has("out") && !options.text("out").starts_with("/dev/");
  const Collection collection =
      collect(job, report,
              {options.text("native"), beside_out ? options.text("out") : "metric-bisect-collect"}, *rules);
  if (collection.merged.runs.empty()) {
    // An earlier table stays as it is.
    for (const auto& problem : collection.merged.problems) tell("Missed: " + problem);
  } else {
    write_table(collection.merged, options);
  }
  if (!collection.spent_checkpoint.empty()) std::remove(collection.spent_checkpoint.c_str());
  for (const auto& note : collection.notes) tell(note);
  if (!has_program) tell("No program was given after --, so the built-in kernel was used.");
  if (collection.resumable) tell("Run the same command again to collect only the missing groups.");
  if (collection.interrupted) return exit_code::kInconclusive;
  return collection.merged.problems.empty() && collection.merged.unmatched() == 0 ? exit_code::kAnswered
                                                                                  : exit_code::kFailed;
}

}  // namespace metric_bisect
