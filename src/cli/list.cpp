#include <unistd.h>

#include "base/files.h"
#include "cli/job_options.h"
#include "cli/terminal.h"
#include "diagnosis/diagnose.h"
#include "store/documents.h"

namespace metric_bisect {

int run_list(const Arguments& arguments) {
  Options options("list [TARGET] [--metrics SPEC] | --chips",
                  "Prints a target's metrics with their suffixes, one name a line.",
                  {"list --chip H100 --metrics regex:^pcie", "list --chips"});
  add_target_options(options);
  options.add_flag("chips", "list the chips that CUPTI knows");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  options.refuse_together("chips", "metrics");
  options.refuse_together("chips", "profiler");
  const Job job = job_from(options, arguments);
  const auto rules = load_rules(options.texts("rules"));
  const bool chips = options.has("chips");
  const Strings names = chips ? list_known_chips(job, *rules) : list_metrics(job, *rules);
  write_stdout(options.has("json") ? list_to_json(chips ? "chips" : "metrics", names)
                                   : printable(join(names, "\n")) + "\n");
  if (isatty(STDOUT_FILENO) != 0) tell(count_of(names.size(), chips ? "chip" : "metric"));
  return exit_code::kAnswered;
}

}  // namespace metric_bisect
