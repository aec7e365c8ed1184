// Joins runs of one program into one table.
#pragma once

#include <functional>
#include <map>
#include <set>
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

// The rows that a run could have had. The counters see no copies, and each rank of a job may have a file of
// its own.
struct RunScope {
  bool has_transfers = false;
  std::set<std::string> ranks;  // empty where it stands for the whole job

  bool covers(const Row& row) const;
};

// `occurrence` and `missing_from` are as in Merged.
using RowVisitor = std::function<void(const Row& row, std::size_t occurrence, const Strings& missing_from)>;

struct Merged {
  Table table;
  Strings runs;
  // These two have an entry for each row.
  std::vector<std::size_t> occurrences;  // from 1, among launches of one device, kernel and shape
  std::vector<Strings> missing_from;     // the runs that have no such launch
  // By row: those of these runs that made a launch in its place, which was left out as it may be another.
  std::map<std::size_t, Strings> refuted_in;
  std::map<std::string, RunScope> scopes;  // by run. One that has none covers every row.
  bool is_joined_by_id = false;            // so rows that were not joined are of different launches
  std::vector<Clash> clashes;
  Strings problems;

  bool is_incomplete = false;  // it lacks launches or values that its rows do not count
  // Where it is set, it gives the rows, which are then too many to hold.
  std::function<void(const RowVisitor&)> stream;

  void for_each_row(const RowVisitor& visit) const;
  void drop_column(std::string_view name);
  std::size_t unmatched() const;
  // The rows that lack a value which another row has.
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
