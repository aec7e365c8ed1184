#include <fmt/format.h>

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "cli/collection_output.h"
#include "cli/output.h"
#include "cli/probing.h"
#include "cli/terminal.h"
#include "collect/planned_collection.h"
#include "report/remedy_wording.h"

namespace metric_bisect {
namespace {

// Returns the exit code.
int save_collected_table(Diagnosis& diagnosis, const OutputFile& file, const std::string& out,
                         const RuleBase& rules) {
  Report& report = diagnosis.report;
  const std::shared_ptr<Collection>& collection = diagnosis.collection;
  const bool has_trace = collection && collection->trace;
  if (!collection || (collection->merged.runs.empty() && !has_trace)) {
    if (collection) tell_problems(collection->merged);
    tell(fmt::format("Nothing could be collected, so {} was not written.", out));
    return exit_code::kFailed;
  }
  Losses losses = diagnosis.losses;
  losses.options.clear();
  const bool is_whole = !losses.lacks_data() && (!has_trace || collection->is_complete());
  const WrittenCollection written =
      write_collection(std::move(*collection), is_whole, file,
                       {.as_json = lower(out).ends_with(".json"), .stdout_is_taken = true}, rules);
  report.files.push_back(written.path);
  if (losses.lacks_data()) tell("The table is not complete. " + join(describe(losses), " "));
  return written.is_whole ? exit_code::kAnswered : exit_code::kFailed;
}

void check_collect_option(const Options& options) {
  for (const char* name : {"chip", "like", "first"}) options.refuse_together("collect", name);
  const std::string table = options.text("collect");
  if (is_standard_output(table) || table == options.text("out"))
    throw UserError("--collect needs a file of its own, apart from the report. Give one such as data.csv.");
}

}  // namespace

int run_diagnose(const Arguments& arguments) {
  Options options(
      "diagnose [TARGET] [--metrics SPEC] [--collect FILE] [--timeline FILE] [-- COMMAND...]",
      "Finds why profiling fails, and a tested way to collect the data anyway. COMMAND is your failing "
      "profiler command, a script that calls a profiler, or only your program.",
      {"diagnose --collect data.csv -- ncu --set full ./app",
       "diagnose --metrics @list.txt -- python train.py", "diagnose --profiler torch -- python3 train.py",
       "diagnose --timeline run.json.gz -- nsys profile ./app", "diagnose --chip GH100",
       "diagnose --metrics a,b,c --run './profile.sh {metrics}'"});
  add_search_options(options);
  options.add_value("collect", "FILE", "go on to collect with the best remedy, and write the table here");
  add_timeline_option(options);
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.has("collect")) check_collect_option(options);
  const OutputFile table(options, arguments, kTableFile, "collect");
  for (const char* name : {"chip", "like"}) options.refuse_together("timeline", name);
  const std::optional<OutputFile> timeline = timeline_file(options, arguments);
  int status = exit_code::kAnswered;
  const Probed probed =
      probe_and_print(options, arguments, "text", [&](Diagnosis& diagnosis, const RuleBase& rules) {
        // Some calls of a script may have rows where another has no answer.
        Report& report = diagnosis.report;
        if (options.has("collect") &&
            (!report.verdict.is_inconclusive() || (!report.calls.empty() && diagnosis.collection)))
          status = save_collected_table(diagnosis, table, options.text("collect"), rules);
        if (!timeline) return;
        const WrittenCollection written = save_timeline(diagnosis.timeline, *timeline);
        if (!written.path.empty()) report.files.push_back(written.path);
        if (!written.is_whole) status = exit_code::kFailed;
      });
  return probed.diagnosis.report.verdict.is_inconclusive() ? exit_code::kInconclusive : status;
}

}  // namespace metric_bisect
