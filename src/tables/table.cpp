#include "tables/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace metric_bisect {

std::optional<std::size_t> Table::column_named(std::string_view name) const {
  const auto found =
      std::find_if(columns.begin(), columns.end(), [&](const Column& column) { return column.name == name; });
  return found == columns.end() ? std::nullopt
                                : std::optional(static_cast<std::size_t>(found - columns.begin()));
}

Strings Table::empty_columns() const {
  Strings names;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (std::all_of(rows.begin(), rows.end(), [&](const Row& row) { return row.values[column].empty(); })) {
      names.push_back(columns[column].name);
    }
  }
  return names;
}

void keep_columns(Table& table, const std::function<bool(const Column&)>& wanted) {
  std::vector<std::size_t> kept;
  std::vector<Column> columns;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    if (!wanted(table.columns[column])) continue;
    kept.push_back(column);
    columns.push_back(table.columns[column]);
  }
  if (columns.size() == table.columns.size()) return;
  table.columns = std::move(columns);
  for (Row& row : table.rows) {
    Cells values;
    for (const std::size_t column : kept) values.push_back(row.values[column]);
    values.shrink_to_fit();
    row.values = std::move(values);
  }
}

void check_line_length(std::size_t bytes) {
  if (bytes > limits::kCsvLineBytes) {
    throw UserError(
        fmt::format("a line is longer than the limit of {} MiB. Check that this is a profiler's CSV file.",
                    limits::kCsvLineBytes / limits::kMebibyte));
  }
}

void check_table_size(std::size_t rows, std::size_t columns) {
  if (columns > limits::kCsvColumns || rows * columns > limits::kTableCells) {
    throw UserError(fmt::format(
        "the table is past the limit of {} columns or {} cells. Profile fewer launches or metrics.",
        with_commas(limits::kCsvColumns), with_commas(limits::kTableCells)));
  }
}

}  // namespace metric_bisect
