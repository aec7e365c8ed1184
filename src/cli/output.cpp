#include "cli/output.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "cli/terminal.h"
#include "store/documents.h"
#include "tables/kernel_summary.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kExamplesShown = 3;

}  // namespace

void tell_problems(const Merged& merged) {
  const auto name_row = [&](std::size_t row) {
    return fmt::format("{} (occurrence {})", clip(merged.table.rows[row].kernel.get(), 80),
                       merged.occurrences[row]);
  };
  Strings unmatched;
  for (std::size_t row = 0; row < merged.table.rows.size(); ++row) {
    if (!merged.missing_from[row].empty())
      unmatched.push_back(
          fmt::format("{} is not in {}", name_row(row), join(merged.missing_from[row], ", ")));
  }
  if (!unmatched.empty())
    tell(fmt::format("{} kept, with empty cells: {}.", count_of(unmatched.size(), "unmatched launch"),
                     abbreviate(unmatched, kExamplesShown)));
  Strings clashing;
  for (const Clash& clash : merged.clashes) {
    const std::string& name = merged.table.columns[clash.first_column].name;
    if (clashing.empty() || clashing.back() != name) clashing.push_back(name);
  }
  if (!clashing.empty()) {
    tell(fmt::format("{} between runs, each kept in a column `NAME [RUN]`: {}.",
                     count_of(merged.clashes.size(), "clashing value"),
                     abbreviate(clashing, kExamplesShown)));
  }
  for (const auto& problem : merged.problems) tell("Missed: " + problem);
}

namespace {

void tell_flags(const WrittenTable& table) {
  constexpr std::array<std::pair<RowFlag, const char*>, 11> kMeanings = {{
      {RowFlag::runs_differ,
       "nothing shows that the runs made the same launch, so each has the values of one run only"},
      {RowFlag::started_early,
       "the kernel began while the one before it still ran, so it is timed from the end of that one"},
      {RowFlag::launches_kernels,
       "the kernel can launch others. Its counters include them, and its duration does not"},
      {RowFlag::host_memory,
       "the kernel was given host memory. If it waits for the host, its counts and its time vary with the "
       "wait"},
      {RowFlag::estimated,
       "only some launches were measured, so `estimated_total:` takes the place of `total:`"},
      {RowFlag::whole_graph,
       "each is a whole CUDA graph, since its kernels could not safely be run one by one"},
      {RowFlag::launch_overhead, "times, cycles and rates include the launch call, and counts do not"},
      {RowFlag::sampled, "the whole GPU was sampled, and times may be too long by two sampling intervals"},
      {RowFlag::rotated, "each pass was measured on different launches of the kernel"},
      {RowFlag::uneven_work,
       "the kernel's launches ran different numbers of instructions, so its values may not fit together"},
      {RowFlag::too_few_launches,
       "the kernel ran too few times to get every pass and to compare its launches. Use --replay application "
       "for it"},
  }};
  for (const auto& [flag, meaning] : kMeanings) {
    if (table.rows_with.contains(flag))
      tell(fmt::format("{} marked `{}`: {}.", count_of(table.rows_with.at(flag), "row"),
                       kRowFlagNames.of(flag), meaning));
  }
}

}  // namespace

void add_table_options(Options& options) {
  add_out_option(options, "write the table here");
  options.add_choice("format", "FORMAT", "csv or json (default: json for a name that ends in .json)",
                     {"csv", "json"});
  options.add_choice(
      "table", "KIND",
      "launches (default), plain (no unit: and run: columns), or kernels (a row for each kernel and shape)",
      kTableKindNames.all());
}

TableKind table_kind(const Options& options) { return options.choice_of("table", kTableKindNames); }

TableOutput table_output(const Options& options, TableKind kind) {
  const std::string out = options.text("out");
  const bool named_json =
      lower(out).ends_with(".json") || (options.has("json") && !lower(out).ends_with(".csv"));
  const bool as_json = options.has("format") ? options.choice("format") == "json" : named_json;
  const bool has_file = !out.empty() && !is_standard_output(out);
  return {kind, as_json || (options.has("json") && !has_file), options.has("json") && has_file};
}

WrittenTable write_table(const Merged& table, const OutputFile& file, const TableOutput& output,
                         bool is_whole) {
  clear_progress();
  if (table.runs.empty()) return {};
  const TableKind kind = output.kind;
  WrittenTable written;
  written.path = file.write(
      [&](const ByteSink& sink) { (output.as_json ? write_json : write_csv)(table, kind, sink); }, is_whole);
  if (output.also_as_json_on_stdout)
    replace_file("-", [&](const ByteSink& sink) { write_json(table, kind, sink); });
  if (kind == TableKind::kernels && !time_column(table.table))
    tell("No column gives the kernels' time, so those with the most launches come first.");

  std::size_t rows = 0;
  table.for_each_row([&](const Row& row, std::size_t /*occurrence*/, const Strings& /*missing_from*/) {
    ++rows;
    for (const auto& [flag, name] : kRowFlagNames) {
      if (row.flags.has(flag)) ++written.rows_with[flag];
    }
  });
  const std::size_t columns = output.as_json ? table.table.columns.size() : csv_header(table, kind).size();
  written.description =
      printable(fmt::format("{}: {} and {} from {}.", written.path, count_of(rows, "row"),
                            count_of(columns, "column"), count_of(table.runs.size(), "run")));
  return written;
}

void tell_of_table(const WrittenTable& table, const OutputFile& file, const TableOutput& output) {
  if (table.path.empty()) return;
  if (output.stdout_is_taken) {
    tell(table.description);
  } else if (file.is_named() && !output.also_as_json_on_stdout) {
    write_stdout(table.description + "\n");
  }
  tell_flags(table);
}

}  // namespace metric_bisect
