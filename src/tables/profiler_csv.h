// Reads ncu's details and raw pages, and nvprof's trace and summary, from among whatever else is in the text.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "tables/csv.h"
#include "tables/csv_layout.h"
#include "tables/quantity.h"
#include "tables/table.h"

namespace metric_bisect {

struct CsvReading {
  Table table;
  Strings problems;                  // rows and numbers that could not be read
  std::string ambiguous_cell;        // a number whose mark may be either kind. It was read as in English.
  bool is_table_of_kernels = false;  // one of ours, with a row for each kernel
};

struct CsvOptions {
  std::string run;  // labels the columns and the problems
  // Columns that are not wanted are never stored. With none, all are.
  std::function<bool(const std::string&)> wants_column;
  // Takes each line that is not part of the table.
  std::function<void(std::string_view)> on_other_line;
};

// The reader holds the table and one line, never the text.
class ProfilerCsvReader {
 public:
  explicit ProfilerCsvReader(CsvOptions options) : options_(std::move(options)) {}

  // UTF-8, in pieces of any size.
  void feed(std::string_view text);
  // Ends the last line. More may follow, as from another process's file.
  void end_line();

  // The rows from here on are this rank's.
  void set_rank(const std::string& rank) { rank_ = rank; }

  bool has_rows() const { return !reading_.table.rows.empty(); }
  // Gives nothing if the text has no table.
  std::optional<CsvReading> finish();

 private:
  void take_line(std::string_view line);
  bool take_record(const Record& record);
  void add_values(const Record& record);
  void add_metric_row(const Record& record);
  void take_launch_statistic(std::size_t row, const Record& record);
  void take_own_fields(const Record& record, Row& row);
  Row describe_launch(const Record& record) const;
  std::optional<std::size_t> column_for(const std::string& name, std::string_view unit);
  void put_value(Cells& cells, std::size_t column, std::string_view unit, std::string_view value);
  void complain(const std::string& problem);

  CsvOptions options_;
  SharedText rank_;
  std::string process_;  // that nvprof's latest message names
  std::pair<std::size_t, std::optional<std::int64_t>> half_of_shared_memory_;  // with its row
  std::string line_;
  bool after_return_ = false;
  std::size_t line_number_ = 0;
  RecordSplitter splitter_;

  std::optional<CsvLayout> layout_;
  bool in_side_table_ = false;
  Strings units_;  // by cell, from the line under the header
  std::optional<std::vector<std::pair<std::size_t, std::size_t>>> kept_cells_;  // each with its column

  // Values are kept as they were printed until the whole text has shown its decimal mark.
  CsvReading reading_;
  Cells draft_;
  DecimalMarkVotes votes_;
  std::size_t untold_problems_ = 0;
  std::unordered_map<std::string, std::optional<std::size_t>> column_by_name_;
  std::unordered_map<std::string, std::size_t> row_by_launch_;
  std::unordered_map<std::string, std::size_t> times_seen_;  // of each metric of a summary's row
};

std::optional<CsvReading> read_profiler_csv(std::string_view text, const std::string& run);

// ncu's raw page adds hundreds of such columns, whatever was asked for.
bool describes_the_device(const std::string& column);

}  // namespace metric_bisect
