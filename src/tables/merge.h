// Joins runs of one program. Launches match by device, kernel, grid, block and occurrence.
#pragma once

#include <string>
#include <vector>

#include "tables/table.h"

namespace metric_bisect {

struct RunTable {
  std::string name;
  Table table;
};

// Two runs gave one metric different values for a launch. The later value is in a column of its own.
struct Clash {
  std::size_t row;
  std::size_t first_column;
  std::size_t other_column;
};

struct Merged {
  Table table;
  Strings runs;
  // By row.
  std::vector<std::size_t> occurrences;  // from 1, among launches that are otherwise alike
  std::vector<Strings> missing_from;     // the runs that have no such launch
  std::vector<Clash> clashes;
  Strings problems;

  std::size_t unmatched() const;
};

Merged merge(const std::vector<RunTable>& runs);
// A row for each launch. After the values come `unit:NAME` and `run:NAME` for each of them.
std::string to_csv(const Merged& merged);

}  // namespace metric_bisect
