#include <unistd.h>

#include "base/files.h"
#include "cli/job_options.h"
#include "cli/terminal.h"
#include "listing/metric_listing.h"
#include "report/text.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

std::string to_rows(const std::vector<MetricDetails>& metrics) {
  std::vector<Strings> rows{{"metric", "unit", "passes", "description"}};
  for (const MetricDetails& metric : metrics) {
    rows.push_back({metric.name, metric.unit.empty() ? "-" : metric.unit,
                    metric.replay_passes ? std::to_string(*metric.replay_passes) : "-", metric.description});
  }
  return format_rows(rows, "");
}

}  // namespace

int run_list(const Arguments& arguments) {
  Options options("list [TARGET] [--metrics SPEC] [--details] | --chips",
                  "Prints a target's metrics with their suffixes, one name a line.",
                  {"list --chip H100 --metrics regex:^pcie --details", "list --chips"});
  add_target_options(options);
  options.add_flag("details", "also show each metric's unit, passes and description");
  options.add_flag("chips", "list the chips that CUPTI knows");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  for (const char* name : {"metrics", "profiler", "details"}) options.refuse_together("chips", name);
  const Job job = job_from(options, arguments);
  const auto rules = load_rules(options.texts("rules"));
  const bool chips = options.has("chips");
  Strings names = chips ? list_known_chips(job, *rules) : Strings{};
  std::vector<MetricDetails> metrics;
  if (!chips) metrics = list_metrics(job, *rules, options.has("details"));
  for (const MetricDetails& metric : metrics) names.push_back(metric.name);
  if (!options.has("details")) metrics.clear();

  if (options.has("json")) {
    write_stdout(list_to_json(chips ? "chips" : "metrics", names, metrics));
  } else {
    write_stdout(options.has("details") ? to_rows(metrics) : printable(join(names, "\n")) + "\n");
  }
  if (isatty(STDOUT_FILENO) != 0) tell(count_of(names.size(), chips ? "chip" : "metric"));
  return exit_code::kAnswered;
}

}  // namespace metric_bisect
