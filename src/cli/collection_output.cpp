#include "cli/collection_output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "base/error.h"
#include "cli/terminal.h"
#include "model/name_pattern.h"
#include "report/top_kernels.h"
#include "tables/bound_by.h"
#include "tables/kernel_summary.h"
#include "tables/timeline.h"
#include "tables/trace_join.h"

namespace metric_bisect {
namespace {

// NCCL's kernels and those of a graph that is measured whole never have values of their own.
std::size_t kernels_of_one_run(const Merged& kernels, std::size_t measured_columns) {
  const NamePattern overlapping(kOverlappingKernels);
  std::size_t count = 0;
  kernels.for_each_row([&](const Row& row, std::size_t /*occurrence*/, const Strings& missing_from) {
    if (row.flags.has(RowFlag::whole_graph)) return;
    bool has_values = false;
    for (std::size_t column = 0; column < measured_columns; ++column)
      has_values = has_values || !row.values[column].empty();
    const bool is_excused = row.flags.has(RowFlag::graph_node) || overlapping.is_found_in(row.kernel.get());
    if (contains(missing_from, kTraceRun) || (!has_values && !is_excused)) ++count;
  });
  return count;
}

}  // namespace

WrittenCollection write_collection(Collection collection, bool is_whole, const OutputFile& file,
                                   const TableOutput& output, const RuleBase& rules) {
  Merged& launches = collection.merged;
  const Trace* trace = collection.trace.get();
  Merged kernels = kernel_table(launches, trace, collection.trace_has_own_run);
  if (is_whole && trace != nullptr && !launches.table.rows.empty()) {
    if (const std::size_t count = kernels_of_one_run(kernels, launches.table.columns.size()); count > 0) {
      launches.problems.push_back(count_of(count, "kernel") +
                                  " ran in only one of the traced run and the profiled run");
      kernels.problems = launches.problems;
      is_whole = false;
    }
  }
  Utilisations utilisations{rules.overview_role("compute"), rules.overview_role("more_memory"),
                            rules.overview_role("more_activity")};
  for (const char* role : {"tensor", "more_compute"}) append(utilisations.compute, rules.overview_role(role));
  add_bounds(kernels, utilisations, trace);
  if (trace != nullptr) add_bounds(launches, utilisations, trace);
  launches.table.is_cut_short = collection.failure.failed();
  if (trace != nullptr)
    launches = join_launches(std::move(launches), collection.trace, collection.trace_has_own_run);
  launches.is_incomplete = kernels.is_incomplete = !is_whole || collection.is_uncounted_sample;
  if (collection.has_unasked_time && trace == nullptr) launches.drop_column(kTimeMetric);

  const bool is_of_kernels = output.kind == TableKind::kernels;
  const WrittenTable table = write_table(is_of_kernels ? kernels : launches, file, output, is_whole);
  if (table.path.empty()) {
    tell_problems(launches);
    return {};
  }
  const bool has_stdout = file.is_named() && !output.also_as_json_on_stdout && !output.stdout_is_taken;
  const int stream = has_stdout ? STDOUT_FILENO : STDERR_FILENO;
  const std::string summary = top_kernels(kernels, trace, rules.overview_role("tensor"),
                                          file.is_named() ? table.path : "", screen_of(stream));
  write_all(stream, summary, "the summary");
  tell_of_table(table, file, output);
  tell_problems(is_of_kernels && trace != nullptr ? kernels : launches);
  return {table.path, is_whole && !table.rows_with.contains(RowFlag::runs_differ)};
}

void add_timeline_option(Options& options) {
  options.add_value("timeline", "FILE",
                    "write a timeline for Perfetto here, gzipped if the name ends in .gz");
}

std::optional<OutputFile> timeline_file(const Options& options, const Arguments& arguments) {
  if (!options.has("timeline")) return std::nullopt;
  if (arguments.program.empty())
    throw UserError("--timeline shows what your program does. Give the program after --.");
  if (options.text("timeline").empty() || is_standard_output(options.text("timeline")))
    throw UserError("--timeline needs a file of its own. Give one such as timeline.json.gz.");
  return OutputFile(options, arguments, kTimelineFile, "timeline");
}

WrittenCollection save_timeline(const std::optional<TracedRun>& run, const OutputFile& file) {
  if (!run || !run->trace) {
    tell("The program could not be traced, so no timeline was written.");
    return {};
  }
  const Trace::Totals& totals = run->trace->totals();
  Strings problems = run->problems;
  if (problems.empty() && totals.rows == 0) problems.emplace_back("the trace saw no launch");
  const bool is_whole = problems.empty();
  const std::string path =
      file.write([&](const ByteSink& sink) { write_timeline(*run->trace, problems, sink); }, is_whole);
  const std::uint64_t launches = totals.rows - totals.transfers;
  tell(fmt::format("{}: {} timeline of {}. Open it at https://ui.perfetto.dev", path,
                   is_whole ? "a" : "an incomplete", count_of(launches, "launch")));
  return {path, is_whole};
}

}  // namespace metric_bisect
