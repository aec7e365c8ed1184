// Where the commands' results go.
#pragma once

#include <map>
#include <string>

#include "cli/output_file.h"
#include "model/report.h"
#include "tables/table_csv.h"

namespace metric_bisect {

void add_table_options(Options& options);
TableKind table_kind(const Options& options);
// Where a table goes, and in what form.
struct TableOutput {
  TableKind kind = TableKind::launches;
  bool as_json = false;
  bool also_as_json_on_stdout = false;
  bool stdout_is_taken = false;  // by a report, so that the line about the file goes to stderr
};
TableOutput table_output(const Options& options, TableKind kind);
struct WrittenTable {
  std::string path;  // empty if there is no run to write
  std::string description;
  std::map<RowFlag, std::size_t> rows_with;
};

// The table is of the output's kind already.
WrittenTable write_table(const Merged& table, const OutputFile& file, const TableOutput& output,
                         bool is_whole);
// Tells the table's size, and on stderr the rows that need care.
void tell_of_table(const WrittenTable& table, const OutputFile& file, const TableOutput& output);
// On stderr: what did not match, and what was missed.
void tell_problems(const Merged& merged);

}  // namespace metric_bisect
