#include "tables/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "tables/csv.h"

namespace metric_bisect {
namespace {

// Older profilers do not print every field, and what one run lacks cannot tell launches apart.
struct SharedFields {
  bool device = true;
  bool shape = true;
};

SharedFields shared_fields(const std::vector<RunTable>& runs) {
  SharedFields shared;
  for (const RunTable& run : runs) {
    const auto lacks = [&](std::string Row::*field) {
      const auto& rows = run.table.rows;
      return !rows.empty() &&
             std::all_of(rows.begin(), rows.end(), [&](const Row& row) { return (row.*field).empty(); });
    };
    shared.device = shared.device && !lacks(&Row::device);
    shared.shape = shared.shape && !lacks(&Row::grid);
  }
  return shared;
}

class Merger {
 public:
  explicit Merger(SharedFields shared) : shared_(shared) {}

  void add(const RunTable& run) {
    const std::vector<std::size_t> rows = place_rows(run);
    for (std::size_t column = 0; column < run.table.columns.size(); ++column) place_column(run, column, rows);
    merged_.runs.push_back(run.name);
  }

  Merged finish() { return std::move(merged_); }

 private:
  using Likeness = std::tuple<std::string, std::string, std::string, std::string>;

  std::vector<std::size_t> place_rows(const RunTable& run) {
    std::vector<Row>& all = merged_.table.rows;
    for (Strings& missing : merged_.missing_from) missing.push_back(run.name);
    std::map<Likeness, std::size_t> seen;
    std::vector<std::size_t> places;
    for (const Row& row : run.table.rows) {
      const Likeness likeness{shared_.device ? row.device : "", row.kernel, shared_.shape ? row.grid : "",
                              shared_.shape ? row.block : ""};
      const std::size_t occurrence = ++seen[likeness];
      std::vector<std::size_t>& alike = rows_[likeness];
      if (alike.size() < occurrence) {
        alike.push_back(all.size());
        all.push_back({.kernel = row.kernel});
        merged_.occurrences.push_back(occurrence);
        merged_.missing_from.push_back(merged_.runs);
      } else {
        merged_.missing_from[alike[occurrence - 1]].pop_back();
      }
      places.push_back(alike[occurrence - 1]);
      for (const auto field : {&Row::device, &Row::grid, &Row::block}) {
        if ((all[places.back()].*field).empty()) all[places.back()].*field = row.*field;
      }
    }
    return places;
  }

  std::size_t column_named(const std::string& name, const Column& source, const std::string& run) {
    std::vector<Column>& all = merged_.table.columns;
    const auto [entry, added] = columns_.emplace(lower(name), all.size());
    if (added) all.push_back({.name = name, .unit = source.unit, .run = run});
    check_table_size(merged_.table.rows.size(), all.size());
    return entry->second;
  }

  void place_column(const RunTable& run, std::size_t source, const std::vector<std::size_t>& rows) {
    const Column& column = run.table.columns[source];
    const std::size_t first = column_named(column.name, column, run.name);
    std::string& unit = merged_.table.columns[first].unit;
    if (unit.empty()) unit = column.unit;
    const bool same_unit = column.unit.empty() || lower(unit) == lower(column.unit);
    bool contributed = false;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::string& value = run.table.rows[i].value(source);
      Row& row = merged_.table.rows[rows[i]];
      if (value.empty() || (same_unit && row.value(first) == value)) continue;
      std::size_t place = first;
      if (!same_unit || !row.value(first).empty()) {
        place = column_named(fmt::format("{} [{}]", column.name, run.name), column, run.name);
        merged_.clashes.push_back({rows[i], first, place});
      }
      contributed = contributed || place == first;
      row.values.resize(std::max(row.values.size(), place + 1));
      row.values[place] = value;
    }
    std::string& origin = merged_.table.columns[first].run;
    if (contributed && origin != run.name) origin += " + " + run.name;
  }

  SharedFields shared_;
  Merged merged_;
  std::map<Likeness, std::vector<std::size_t>> rows_;
  std::map<std::string, std::size_t> columns_;
};

}  // namespace

std::size_t Merged::unmatched() const {
  return static_cast<std::size_t>(
      std::count_if(missing_from.begin(), missing_from.end(),
                    [](const Strings& runs_without) { return !runs_without.empty(); }));
}

Merged merge(const std::vector<RunTable>& runs) {
  Merger merger(shared_fields(runs));
  for (const RunTable& run : runs) merger.add(run);
  return merger.finish();
}

std::string to_csv(const Merged& merged) {
  const std::vector<Column>& columns = merged.table.columns;
  Strings header{"device", "kernel", "grid", "block", "occurrence"};
  Strings labels;
  for (const Column& column : columns) header.push_back(column.name);
  for (const Column& column : columns) {
    append(header, {"unit:" + column.name, "run:" + column.name});
    append(labels, {column.unit, column.run});
  }
  header.emplace_back("missing_from");
  std::string csv = format_record(header);
  for (std::size_t i = 0; i < merged.table.rows.size(); ++i) {
    const Row& row = merged.table.rows[i];
    Strings cells{row.device, row.kernel, row.grid, row.block, std::to_string(merged.occurrences[i])};
    for (std::size_t column = 0; column < columns.size(); ++column) cells.push_back(row.value(column));
    append(cells, labels);
    cells.push_back(join(merged.missing_from[i], " + "));
    csv += format_record(cells);
  }
  return csv;
}

}  // namespace metric_bisect
