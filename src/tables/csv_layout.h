// What a header line of ncu's or nvprof's CSV says about the rows below it.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

// The cells that say which launch or which metric a row is about, and those that hold a summary's figures.
enum class Field {
  id,
  correlation,
  process,
  device,
  kernel,
  stream,
  grid,
  grid_x,
  grid_y,
  grid_z,
  block,
  block_x,
  block_y,
  block_z,
  pushed_ranges,
  started_ranges,
  registers,
  static_shared_memory,
  dynamic_shared_memory,
  start,
  section,
  item_label,
  metric_name,
  metric_unit,
  metric_value,
  average,
  minimum,
  maximum,
  total,
  invocations,
  summary_range,
  range_path,  // this and those below are in our own tables
  shared_memory,
  flags,
  rank,
  ranks,
  missing_from,
  unsampled,
  incomplete,
  total_duration,
  count,
};

using Record = std::vector<std::string_view>;

class CsvLayout {
 public:
  // Nothing if the line is no such header.
  static std::optional<CsvLayout> from_header(std::string_view line);

  char separator() const { return separator_; }
  const Strings& headings() const { return headings_; }
  // By cell, where the headings give them, as in "gpu__time_duration.sum [us]".
  const Strings& units() const { return units_; }
  // The table has so few of a profiler's headings that the program may have printed it.
  bool is_doubtful() const { return is_doubtful_; }
  // The table is one that metric-bisect wrote.
  bool is_ours() const { return is_ours_; }
  // In such a table: the cell that has the unit of a value's cell.
  std::optional<std::size_t> unit_cell_of(std::size_t cell) const;
  // Of a table with a column for each metric.
  const std::vector<std::size_t>& value_cells() const { return value_cells_; }

  bool has(Field field) const { return place_of(field).has_value(); }
  std::optional<std::size_t> place_of(Field field) const {
    return places_.at(static_cast<std::size_t>(field));
  }
  // Empty if the table or the record has no such cell.
  std::string_view cell(const Record& record, Field field) const;

  bool has_row_per_metric() const { return has(Field::metric_name); }
  // A record with fewer was cut short. ncu ends a details row before the columns of its rules.
  std::size_t cells_needed() const {
    return place_of(Field::metric_value).value_or(headings_.size() - 1) + 1;
  }

 private:
  static CsvLayout of_our_table(CsvLayout layout);
  char separator_ = ',';
  Strings headings_;
  Strings units_;
  bool is_doubtful_ = false;
  bool is_ours_ = false;
  std::vector<std::size_t> value_cells_;
  std::array<std::optional<std::size_t>, static_cast<std::size_t>(Field::count)> places_;
};

}  // namespace metric_bisect
