#include "cli/output.h"
#include "cli/probing.h"

namespace metric_bisect {

int run_group(const Arguments& arguments) {
  Options options("group [TARGET] --metrics SPEC [--max-passes N]",
                  "Splits metrics into as few verified groups as it can.",
                  {"group --chip GH100 --metrics regex:^dram__ --max-passes 1 --format ncu"});
  add_search_options(options);
  Strings formats{"text"};
  append(formats, group_formats());
  options.add_choice("format", "FORMAT", "text (default), list, ncu, ncu-args or shell", formats);
  add_group_format_options(options);
  if (!options.parse(arguments)) return exit_code::kAnswered;
  options.refuse_together("format", "json");
  options.refuse_together("format", "first");
  const std::string format = options.choice("format");
  const Report report = probe_and_print(options, arguments, format).diagnosis.report;
  // A script that reads the groups must not take none for an answer.
  const bool has_no_groups = !report.plan || report.plan->groups.empty();
  return report.verdict.is_inconclusive() || (format != "text" && has_no_groups) ? exit_code::kInconclusive
                                                                                 : exit_code::kAnswered;
}

}  // namespace metric_bisect
