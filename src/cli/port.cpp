#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "cli/job_options.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "listing/metric_listing.h"
#include "report/text.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

// A guess is in the list with a comment, so that nobody takes it for a fact later.
std::string as_list_file(const PortedList& list) {
  std::string text = fmt::format("# Ported to {} by metric-bisect\n", list.new_chip);
  Strings written;
  for (const PortedMetric& metric : list.metrics) {
    if (metric.fate == Fate::gone) text += fmt::format("# {} has no {}\n", list.new_chip, metric.name);
    for (const auto& name : metric.new_names) {
      if (contains(written, name)) continue;
      written.push_back(name);
      text += metric.successor.empty()
                  ? name + "\n"
                  : fmt::format("{} # {} {}\n", name, metric.fate == Fate::guessed ? "a guess for" : "for",
                                metric.name);
    }
  }
  return printable(text);
}

}  // namespace

int run_port(const Arguments& arguments) {
  Options options(
      "port --metrics SPEC --to CHIP [--from CHIP] [--out FILE]",
      "Shows which metrics of a list another chip keeps, renames or lacks, and writes the new list. It "
      "needs no GPU, and exits 1 if a metric is gone.",
      {"port --metrics @list.txt --from A100 --to H100 --out h100.txt"});
  add_metrics_option(options);
  options.add_value("to", "CHIP", "the new chip or GPU, such as GH100 or H100");
  options.add_value("from", "CHIP", "the old one, on which patterns and missing suffixes are filled in");
  add_out_option(options, "write the new list here");
  options.add_repeatable("cupti", "DIR", "another CUPTI");
  options.add_repeatable("rules", "PATH", "a rule file or folder, on top of the stock rules");
  options.add_flag("json", "print one JSON document");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (!options.has("metrics") || !options.has("to"))
    throw UserError("port needs --metrics and --to. See metric-bisect port --help.");
  const OutputFile file(options, arguments, {"ported list", R"(\A# Ported to \w+ by metric-bisect)", false});
  Job job = job_from(options, arguments);
  job.target.chip = options.text("to");
  job.target.needs_gpu = false;

  const PortedList list = port_metrics(job, options.text("from"), *load_rules(options.texts("rules")));
  const std::string out = options.text("out");
  if (!out.empty()) file.write(as_list_file(list));
  if (!is_standard_output(out))
    write_stdout(options.has("json") ? port_to_json(list) : to_text(list, out, screen_of(STDOUT_FILENO)));
  const auto is_gone = [](const PortedMetric& metric) { return metric.fate == Fate::gone; };
  return std::any_of(list.metrics.begin(), list.metrics.end(), is_gone) ? exit_code::kFailed
                                                                        : exit_code::kAnswered;
}

}  // namespace metric_bisect
