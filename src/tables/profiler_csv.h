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
  Strings problems;  // rows and numbers that could not be read
};

struct CsvOptions {
  std::string run;  // labels the columns and the problems
  // Columns that are not wanted are never stored. With none, all are.
  std::function<bool(const std::string&)> wants_column;
  // Takes each line that is not part of the table.
  std::function<void(std::string_view)> on_other_line;
};

// It holds the table and one line, never the text.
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
  const DecimalMarkVotes& votes() const { return votes_; }
  // Gives nothing if the text has no table. `elsewhere` settles the decimal mark if this text does not.
  std::optional<CsvReading> finish(const DecimalMarkVotes& elsewhere = {});

 private:
  void take_line(std::string_view line);
  bool take_record(const Record& record);
  void add_values(const Record& record);
  void add_metric_row(const Record& record);
  Row describe_launch(const Record& record) const;
  std::optional<std::size_t> column_for(const std::string& name, std::string_view unit);
  void put_value(Cells& cells, std::size_t column, std::string_view unit, std::string_view value);
  void complain(const std::string& problem);

  CsvOptions options_;
  SharedText rank_;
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
};

std::optional<CsvReading> read_profiler_csv(std::string_view text, const std::string& run);

// ncu's raw page adds hundreds of such columns, whatever was asked for.
bool describes_the_device(const std::string& column);

}  // namespace metric_bisect
