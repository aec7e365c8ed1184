// Joins runs of one program into one table.
#pragma once

#include <vector>

#include "tables/launch_matching.h"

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
  std::vector<std::size_t> occurrences;  // from 1, among launches of one device, kernel and shape
  std::vector<Strings> missing_from;     // the runs that have no such launch
  std::vector<Clash> clashes;
  Strings problems;

  std::size_t unmatched() const;
  // Those that lack a value which another row has.
  std::size_t rows_with_holes() const;
  std::size_t rows_with(RowFlag flag) const;
};

// Adds launches that the table lacks, each with all its values from the one run.
void add_rows(Table table, const std::string& run, Merged& merged);

// Launches are matched as in launch_matching.h. Where a match is refuted, the row has the values of its first
// run only. The other runs' rows stand by themselves if they are from exports, and a collection leaves them
// out.
Merged merge(std::vector<RunTable> runs, Origin origin);

}  // namespace metric_bisect
