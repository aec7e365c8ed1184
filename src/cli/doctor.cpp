#include "triage/doctor.h"

#include <unistd.h>

#include "base/files.h"
#include "cli/job_options.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "report/text.h"
#include "store/documents.h"

namespace metric_bisect {

int run_doctor(const Arguments& arguments) {
  Options options(
      "doctor",
      "Says whether this machine can profile, with a fix for each blocker. Exits 1 if there is one.",
      {"doctor", "doctor --device 1 --json"});
  add_device_options(options);
  add_out_option(options, "save the JSON here");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  const OutputFile file(options, arguments, {"checkup", R"(\A\{\s*"format": *"metric-bisect/doctor")"});
  const Checkup checkup = check_machine(job_from(options, arguments), *load_rules(options.texts("rules")));
  if (options.has("out")) file.write(checkup_to_json(checkup));
  if (!is_standard_output(options.text("out")))
    write_stdout(options.has("json") ? checkup_to_json(checkup) : to_text(checkup, screen_of(STDOUT_FILENO)));
  return checkup.verdict.is_ok() ? exit_code::kAnswered : exit_code::kFailed;
}

}  // namespace metric_bisect
