#include "tables/merge.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "cli/output.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {

int run_merge(const Arguments& arguments) {
  Options options("merge FILE... [--out FILE]",
                  "Joins CSV files from separate ncu or nvprof runs of one program into one table.",
                  {"merge run1.csv run2.csv --out data.csv"});
  options.allow_operands();
  add_table_options(options);
  options.add_flag("json", "print one JSON document");
  options.add_flag("all-columns", "keep the device's attributes from ncu's raw page");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.operands().empty())
    throw UserError("merge needs CSV files from ncu or nvprof. See metric-bisect merge --help.");
  check_out(options, options.operands());

  const TableKind kind = table_kind(options);

  // One file may settle the decimal mark of another, so all are read before any is finished.
  const auto wants_column = [&](const std::string& name) {
    return options.has("all-columns") || !describes_the_device(name);
  };
  std::deque<ProfilerCsvReader> readers;
  DecimalMarkVotes votes;
  for (const auto& path : options.operands()) {
    ProfilerCsvReader& reader = readers.emplace_back(CsvOptions{.run = path, .wants_column = wants_column});
    stream_text(path, "CSV file", limits::kCsvBytes, [&](std::string_view text) { reader.feed(text); });
    reader.end_line();
    votes.add(reader.votes());
  }

  std::vector<RunTable> runs;
  Strings problems;
  for (const auto& path : options.operands()) {
    auto reading = readers[runs.size()].finish(votes);
    if (!reading || reading->table.rows.empty()) {
      throw UserError(
          fmt::format("{0} has no launches. Make it with ncu --csv, or nvprof --csv --print-gpu-trace. If "
                      "that run failed, `metric-bisect explain {0}` says why.",
                      path));
    }
    append(problems, reading->problems);
    runs.push_back({path, std::move(reading->table)});
  }
  Merged merged = merge(std::move(runs));
  merged.problems = problems;
  write_table(merged, kind, options);
  return exit_code::kAnswered;
}

}  // namespace metric_bisect
