#include "tables/merge.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "profilers/ncu/reports.h"
#include "rules/classifier.h"
#include "store/documents.h"
#include "tables/export_reader.h"
#include "tables/kernel_summary.h"
#include "tables/trace.h"

namespace metric_bisect {
namespace {

// Returns the problems that a table of ours records.
Strings feed_file(const std::string& path, const Options& options, const RuleBase& rules,
                  ExportReader& reader) {
  const auto feed = [&](std::string_view text) { reader.feed(text); };
  if (is_ncu_report(path)) {
    Runner runner;
    export_ncu_report(path, options.text("profiler-path"), {rules, runner}, feed);
    return {};
  }
  std::optional<bool> is_json;
  std::string json;
  stream_text(path, "export", limits::kCsvBytes, [&](std::string_view text) {
    // A tool such as jq may have sorted the keys, and the format's name then comes late.
    static const RE2 table(
        R"re((?s)\A\s*\{\s*"(?:(?:clashes|columns|launches|problems|unmatched|runs)": *\[|.*"metric-bisect/))re",
        RE2::Latin1);
    if (!is_json.has_value()) is_json = RE2::PartialMatch({text.data(), text.size()}, table);
    if (is_json == true) return void(json += text);
    feed(text);
  });
  return json.empty() ? Strings{} : table_json_to_csv(json, path, feed);
}

[[noreturn]] void refuse_export(const std::string& path, const ExportReader& reader) {
  if (!reader.other_page().empty()) {
    throw UserError(
        fmt::format("{} is ncu's {} page, which has no launches. Export the report with --page raw, or give "
                    "the .ncu-rep file itself.",
                    path, reader.other_page()));
  }
  throw UserError(fmt::format(
      "{0} has no launches. Give an .ncu-rep file, or the output of ncu, nvprof or nsys stats. If that run "
      "failed, `metric-bisect explain {0}` says why.",
      path));
}

// The profiler's own word that the run failed, or empty.
std::string failure_in(Classifier& classifier) {
  for (const Match& match : classifier.finish()) {
    const auto is_of = [&](const std::string& tool) { return is_rule_of(match.rule->id, tool); };
    const bool is_error = contains(match.text, "==ERROR==") || contains(match.text, "== Error:");
    if (is_error || (!match.rule->only_warns && match.rank != Rank::warning &&
                     std::any_of(tool_names().begin(), tool_names().end(), is_of)))
      return match.text;
  }
  return {};
}

// A trace's own columns are no metrics: `bytes` is empty where the program made no copy.
Strings empty_metrics_of(const Table& table) {
  Strings names = table.empty_columns();
  for (const Column& own : Trace::columns()) std::erase(names, own.name);
  return names;
}

CsvReading read_export(const std::string& path, const Options& options, const RuleBase& rules) {
  Classifier classifier(rules);
  ExportReader reader(
      {.run = path,
       .wants_column =
           [&](const std::string& name) { return options.has("all-columns") || !describes_the_device(name); },
       .on_other_line = [&](std::string_view line) { classifier.feed(std::string(line) + '\n'); }});
  const Strings stored_problems = feed_file(path, options, rules, reader);
  std::optional<CsvReading> found = reader.finish();
  const std::string failure = failure_in(classifier);
  if (!found && failure.empty()) refuse_export(path, reader);
  CsvReading reading = std::move(found).value_or(CsvReading{});
  if (!reading.ambiguous_cell.empty()) {
    throw UserError(fmt::format(
        "{}: nothing shows whether {} has a decimal mark or a thousands separator. Export it again with "
        "LC_ALL=C, or give the .ncu-rep file.",
        path, printable(reading.ambiguous_cell)));
  }
  append(reading.problems, stored_problems);
  if (!failure.empty()) {
    reading.problems.push_back(
        fmt::format("{} is from a run that failed, so launches or values may be missing: {}", path, failure));
  } else if (reading.table.empty_columns().size() == reading.table.columns.size()) {
    reading.problems.push_back(
        fmt::format("{0} has no value for any metric. `metric-bisect explain {0}` may say why", path));
  } else if (const Strings empty = empty_metrics_of(reading.table); !empty.empty()) {
    constexpr std::size_t kColumnsNamed = 3;
    tell(fmt::format("{} has no value in any row for {}: {}. The GPU may lack it, or the name may be wrong.",
                     path, count_of(empty.size(), "metric"), abbreviate(empty, kColumnsNamed)));
  }
  return reading;
}

}  // namespace

int run_merge(const Arguments& arguments) {
  Options options(
      "merge FILE... [--out FILE]",
      "Joins the results of separate runs of one program into one table. A FILE is an .ncu-rep "
      "report, a CSV export, the text "
      "that ncu or nvprof printed, nsys's summary or table of kernels, or a table of metric-bisect's.",
      {"merge run1.ncu-rep run2.csv --out data.csv"});
  options.allow_operands();
  add_table_options(options);
  options.add_flag("json", "print one JSON document");
  options.add_flag("all-columns", "keep the device's attributes from ncu's raw page");
  options.add_value("profiler-path", "PATH", "the ncu that reads .ncu-rep files");
  if (!options.parse(arguments)) return exit_code::kAnswered;
  if (options.operands().empty())
    throw UserError("merge needs the files that ncu or nvprof made. See metric-bisect merge --help.");
  const OutputFile file(options, arguments, {kTableFile.name, kTableFile.mark, false});
  TableKind kind = table_kind(options);

  const auto rules = load_rules({});
  std::vector<RunTable> runs;
  Strings problems;
  for (const auto& path : options.operands()) {
    CsvReading reading = read_export(path, options, *rules);
    append(problems, reading.problems);
    if (reading.is_table_of_kernels && !options.has("table")) kind = TableKind::kernels;
    if (!reading.table.rows.empty()) runs.push_back({path, std::move(reading.table)});
  }
  Merged merged = merge(std::move(runs), Origin::exports);
  merged.problems = problems;
  const bool is_whole = problems.empty() && merged.rows_with(RowFlag::runs_differ) == 0;
  merged.is_incomplete = !is_whole;
  const TableOutput output = table_output(options, kind);
  const Merged kernels = kind == TableKind::kernels ? kernel_table(merged, nullptr) : Merged{};
  tell_of_table(write_table(kind == TableKind::kernels ? kernels : merged, file, output, is_whole), file,
                output);
  tell_problems(merged);
  return is_whole ? exit_code::kAnswered : exit_code::kFailed;
}

}  // namespace metric_bisect
