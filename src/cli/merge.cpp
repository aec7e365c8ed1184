#include "tables/merge.h"

#include <fmt/format.h>

#include <deque>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "cli/output.h"
#include "profilers/ncu_reports.h"
#include "tables/export_reader.h"

namespace metric_bisect {
namespace {

void read_export(const std::string& path, const Options& options, ExportReader& reader) {
  const auto feed = [&](std::string_view text) { reader.feed(text); };
  if (!is_ncu_report(path)) return stream_text(path, "export", limits::kCsvBytes, feed);
  const auto rules = load_rules({});
  Runner runner;
  export_ncu_report(path, options.text("profiler-path"), {*rules, runner}, feed);
}

[[noreturn]] void refuse_export(const std::string& path, const ExportReader& reader) {
  if (!reader.other_page().empty()) {
    throw UserError(
        fmt::format("{} is ncu's {} page, which has no launches. Export the report with --page raw, or "
                    "give the .ncu-rep file itself.",
                    path, reader.other_page()));
  }
  throw UserError(
      fmt::format("{0} has no launches. Give an .ncu-rep file, or the output of ncu or nvprof. If that run "
                  "failed, `metric-bisect explain {0}` says why.",
                  path));
}

}  // namespace

int run_merge(const Arguments& arguments) {
  Options options(
      "merge FILE... [--out FILE]",
      "Joins the results of separate ncu or nvprof runs of one program into one table. A FILE is an "
      ".ncu-rep report, a CSV export, or the text that the profiler printed.",
      {"merge run1.ncu-rep run2.csv --out data.csv"});
  options.allow_operands();
  add_table_options(options);
  options.add_flag("json", "print one JSON document");
  options.add_flag("all-columns", "keep the device's attributes from ncu's raw page");
  options.add_value("profiler-path", "PATH", "the ncu that reads .ncu-rep files");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.operands().empty())
    throw UserError("merge needs the files that ncu or nvprof made. See metric-bisect merge --help.");
  check_out(options, options.operands());
  const TableKind kind = table_kind(options);

  // One file may settle the decimal mark of another, so all are read before any is finished.
  const auto wants_column = [&](const std::string& name) {
    return options.has("all-columns") || !describes_the_device(name);
  };
  std::deque<ExportReader> readers;
  DecimalMarkVotes votes;
  for (const auto& path : options.operands()) {
    read_export(path, options, readers.emplace_back(path, wants_column));
    votes.add(readers.back().end());
  }
  std::vector<RunTable> runs;
  Strings problems;
  for (const auto& path : options.operands()) {
    ExportReader& reader = readers[runs.size()];
    auto reading = reader.finish(votes);
    if (!reading) refuse_export(path, reader);
    append(problems, reading->problems);
    runs.push_back({path, std::move(reading->table)});
  }
  Merged merged = merge(std::move(runs));
  merged.problems = problems;
  write_table(merged, table_output(options, kind));
  return exit_code::kAnswered;
}

}  // namespace metric_bisect
