#include <fmt/format.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "cli/output.h"
#include "cli/probing.h"
#include "cli/terminal.h"
#include "diagnose/planned_collection.h"
#include "report/messages.h"
#include "report/remedy_wording.h"

namespace metric_bisect {
namespace {

// What the table will lack of the data that was asked for.
Strings losses_in(const Report& report) {
  if (!report.remedies.empty()) return losses_of(report.remedies.front());
  Remedy plan;
  for (const Exclusion& excluded : report.plan.value_or(Plan{}).excluded) {
    if (excluded.reason != ExclusionReason::opened) plan.missing_metrics.push_back(excluded.metric);
  }
  return losses_of(plan);
}

// Returns the exit code.
int collect_with_best_remedy(Probed probed, const std::string& out, bool stdout_is_taken) {
  const Report& report = probed.diagnosis.report;
  const Backend& backend = backend_of(report.target);
  if (backend.command_line && !backend.command_line->has_table) {
    tell(fmt::format("{} gives no table of values, so {} was not written. Its own command makes its report.",
                     backend.name, out));
    return report.verdict.is_ok() || !report.remedies.empty() ? exit_code::kAnswered : exit_code::kFailed;
  }
  Collection collection;
  if (!probed.diagnosis.data.empty()) {
    collection = collection_of(std::move(probed.diagnosis.data), report.target, *probed.rules);
  } else if (report.plan && !report.plan->groups.empty()) {
    probed.job.journal.clear();
    collection = collect(probed.job, report, {.checkpoint = is_stream(out) ? "metric-bisect-collect" : out},
                         *probed.rules);
  }
  if (collection.merged.runs.empty()) {
    for (const auto& problem : collection.merged.problems) tell("Missed: " + problem);
    tell(fmt::format("Nothing could be collected, so {} was not written.", out));
    return exit_code::kFailed;
  }
  const Strings losses = losses_in(report);
  save_table(collection.merged, out, stdout_is_taken);
  if (!losses.empty()) tell("The table is not complete. " + join(losses, " "));
  if (!collection.spent_checkpoint.empty()) std::remove(collection.spent_checkpoint.c_str());
  if (collection.interrupted) return exit_code::kInconclusive;
  return losses.empty() && collection.merged.problems.empty() && collection.merged.unmatched() == 0
             ? exit_code::kAnswered
             : exit_code::kFailed;
}

void check_collect_option(const Options& options, const Arguments& arguments) {
  for (const char* name : {"chip", "like", "first"}) options.refuse_together("collect", name);
  const std::string table = options.text("collect");
  if (is_standard_output(table) || table == options.text("out"))
    throw UserError("--collect needs a file of its own, apart from the report. Give one such as data.csv.");
  check_out(options, arguments.program, "collect");
}

}  // namespace

int run_diagnose(const Arguments& arguments) {
  Options options(
      "diagnose [TARGET] [--metrics SPEC] [--collect FILE] [-- COMMAND...]",
      "Finds why profiling fails, and a tested way to collect the data anyway. COMMAND is your failing "
      "profiler command, or only your program.",
      {"diagnose --collect data.csv -- ncu --set full ./app",
       "diagnose --metrics @list.txt -- python train.py", "diagnose --chip GH100",
       "diagnose --metrics a,b,c --run './profile.sh {metrics}'"});
  add_search_options(options);
  options.add_value("collect", "FILE", "go on to collect with the best remedy, and write the table here");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.has("collect")) check_collect_option(options, arguments);
  Probed probed = probe_and_print(options, arguments, "text");
  if (probed.diagnosis.report.verdict.is_inconclusive()) return exit_code::kInconclusive;
  if (!options.has("collect")) return exit_code::kAnswered;
  return collect_with_best_remedy(std::move(probed), options.text("collect"),
                                  options.has("json") || is_standard_output(options.text("out")));
}

}  // namespace metric_bisect
