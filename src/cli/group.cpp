
#include "cli/group_output.h"
#include "cli/job_options.h"
#include "cli/several_chips.h"

namespace metric_bisect {

int run_group(const Arguments& arguments) {
  Options options("group [TARGET] --metrics SPEC [--max-passes N]",
                  "Splits metrics into as few verified groups as it can.",
                  {"group --chip GH100 --metrics regex:^dram__ --max-passes 1 --format ncu",
                   "group --chip T4,A100,H100 --metrics @list.txt --format toml --out plan.toml"});
  add_search_options(options);
  Strings formats{"text"};
  append(formats, group_formats());
  options.add_choice("format", "FORMAT",
                     "text (default), list, ncu, ncu-args, shell, toml, papi, likwid or nsys", formats);
  add_group_format_options(options);
  if (!options.parse(arguments)) return exit_code::kAnswered;
  options.refuse_together("format", "json");
  options.refuse_together("format", "first");
  const bool is_named_as_plan =
      !options.has("format") && !options.has("json") && lower(options.text("out")).ends_with(".toml");
  const std::string format = is_named_as_plan ? "toml" : options.choice("format");
  const std::vector<Report> reports = lint_and_print(options, arguments, format);
  // A script that reads the groups must not take none for an answer.
  return verdict_of_all(reports).is_inconclusive() || (format != "text" && !has_usable_groups(reports))
             ? exit_code::kInconclusive
             : exit_code::kAnswered;
}

}  // namespace metric_bisect
