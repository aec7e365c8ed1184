#include "cli/probing.h"

namespace metric_bisect {

int run_diagnose(const Arguments& arguments) {
  Options options("diagnose [TARGET] [--metrics SPEC] [-- APP ARGS...]",
                  "Finds why profiling fails, and a verified way to collect the data anyway.",
                  {"diagnose -- ncu --set full ./app", "diagnose --metrics @list.txt -- python train.py",
                   "diagnose --chip GH100", "diagnose --metrics a,b,c --run './profile.sh {metrics}'"});
  add_search_options(options);
  if (!options.parse(arguments)) return exit_code::kAnswered;
  return probe_and_print(options, arguments, "text").verdict.is_inconclusive() ? exit_code::kInconclusive
                                                                               : exit_code::kAnswered;
}

}  // namespace metric_bisect
