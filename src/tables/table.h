#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

struct Column {
  std::string name;
  std::string unit;
  std::string run;  // the file or group that its values came from
};

struct Row {
  std::string device;
  std::string kernel;
  std::string grid;  // "(4096, 1, 1)", or empty if the profiler does not say
  std::string block;
  // By column, and perhaps fewer than there are. Numbers are plain decimals; a missing value is empty.
  Strings values;

  const std::string& value(std::size_t column) const;
};

// A row for each launch, in the order of launching.
struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;

  // The names of the columns that have no value in any row.
  Strings empty_columns() const;
};

void keep_columns(Table& table, const std::function<bool(const Column&)>& wanted);

// Throws a UserError if a table of this size is past the limit.
void check_table_size(std::size_t rows, std::size_t columns);

}  // namespace metric_bisect
