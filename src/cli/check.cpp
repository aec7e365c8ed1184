#include "base/error.h"
#include "cli/job_options.h"
#include "cli/several_chips.h"

namespace metric_bisect {

int run_check(const Arguments& arguments) {
  Options options(
      "check [TARGET] --metrics SPEC [-- APP ARGS...] | --plan FILE",
      "Tests whether a list of metrics can be collected in one run, and with --chip says what is wrong "
      "with each name. Exits 0 if it passes and 1 if it fails.",
      {"check --chip T4,A100,H100 --metrics @list.txt --max-passes 1", "check --plan plan.toml"});
  add_search_options(options);
  options.add_value("plan", "FILE", "check each group of a plan from `group --format toml` on its chip");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  for (const char* name : {"metrics", "like", "run", "device", "mode", "keep-together"})
    options.refuse_together("plan", name);
  if (options.has("plan") && !arguments.program.empty())
    throw UserError("--plan runs no program of yours after --. Leave one of them out.");
  if (!options.has("metrics") && !options.has("like") && !options.has("plan") &&
      job_from(options, arguments).target.typed_command.empty()) {
    throw UserError("check needs --metrics: give the names as a,b,c or @file.");
  }
  const Verdict verdict = verdict_of_all(lint_and_print(options, arguments, "text"));
  if (verdict.is_inconclusive()) return exit_code::kInconclusive;
  return verdict.is_ok() ? exit_code::kAnswered : exit_code::kFailed;
}

}  // namespace metric_bisect
