#include "tables/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace metric_bisect {

const std::string& Row::value(std::size_t column) const {
  static const std::string missing;
  return column < values.size() ? values[column] : missing;
}

Strings Table::empty_columns() const {
  Strings names;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (std::all_of(rows.begin(), rows.end(), [&](const Row& row) { return row.value(column).empty(); })) {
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
  table.columns = std::move(columns);
  for (Row& row : table.rows) {
    Strings values;
    for (const std::size_t column : kept) values.push_back(row.value(column));
    row.values = std::move(values);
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
