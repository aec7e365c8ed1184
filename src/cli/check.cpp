#include "base/error.h"
#include "cli/probing.h"

namespace metric_bisect {

int run_check(const Arguments& arguments) {
  Options options("check [TARGET] --metrics SPEC [-- APP ARGS...]",
                  "Runs one probe. Exits 0 if it passes and 1 if it fails.",
                  {"check --chip GH100 --metrics dram__bytes,sm__cycles_elapsed"});
  add_search_options(options);
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (!options.has("metrics") && !options.has("like") &&
      job_from(options, arguments).target.typed_command.empty()) {
    throw UserError("check needs --metrics: give the names as a,b,c or @file.");
  }
  const Verdict verdict = probe_and_print(options, arguments, "text").diagnosis.report.verdict;
  if (verdict.is_inconclusive()) return exit_code::kInconclusive;
  return verdict.is_ok() ? exit_code::kAnswered : exit_code::kFailed;
}

}  // namespace metric_bisect
