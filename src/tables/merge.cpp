#include "tables/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "tables/launch_matching.h"

namespace metric_bisect {
namespace {

// A later run may say what an earlier one did not.
void complete(Row& row, const Row& other) {
  for (const auto field :
       {&Row::device, &Row::grid, &Row::block, &Row::launch, &Row::process, &Row::stream}) {
    if ((row.*field).empty()) row.*field = other.*field;
  }
  for (const auto field : {&Row::nvtx_range, &Row::registers, &Row::shared_memory}) {
    if ((row.*field).get().empty()) row.*field = other.*field;
  }
  row.flags.add(other.flags);
  row.unsampled = std::max(row.unsampled, other.unsampled);
}

// Leaves no row joined to one that may be another launch's. Returns, for each run and row, its place in the
// table.
std::vector<std::vector<std::size_t>> part_refuted_launches(std::vector<RunTable>& runs,
                                                            const Matching& matching, Origin origin,
                                                            std::map<std::size_t, Strings>& refuted_in) {
  std::vector<std::vector<std::size_t>> places(runs.size());
  std::vector<std::optional<std::size_t>> place_of(matching.is_refuted.size());
  std::size_t rows = 0;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    std::vector<Row>& own = runs[run].table.rows;
    for (std::size_t row = 0; row < own.size(); ++row) {
      const std::size_t launch = matching.launch_of[run][row];
      std::optional<std::size_t>& place = place_of[launch];
      if (matching.is_refuted[launch]) {
        if (place && origin == Origin::collection) {
          refuted_in[*place].push_back(runs[run].name);
          continue;
        }
        own[row].flags.add(RowFlag::runs_differ);
        place.reset();
      }
      if (matching.is_uneven[launch]) own[row].flags.add(RowFlag::uneven_work);
      if (!place) place = rows++;
      if (places[run].size() < row) own[places[run].size()] = std::move(own[row]);
      places[run].push_back(*place);
    }
    own.resize(places[run].size());
  }
  return places;
}

std::map<std::string, RunScope> scopes_of(const std::vector<RunTable>& runs, Origin origin) {
  std::map<std::string, RunScope> scopes;
  for (const RunTable& run : runs) {
    RunScope& scope = scopes[run.name];
    for (const Row& row : run.table.rows) {
      scope.has_transfers = scope.has_transfers || row.is_transfer();
      if (origin != Origin::exports) continue;
      for (const auto& rank : row.ranks()) scope.ranks.insert(rank);
    }
  }
  return scopes;
}

// Means over ranks 0 and 1 and over ranks 1 and 2 can be neither joined nor added up.
void flag_overlapping_ranks(std::vector<Row>& rows) {
  using Place = std::tuple<std::string, const void*, std::string, std::string, std::string>;
  std::map<Place, Row*> means;
  for (const bool is_of_several : {true, false}) {
    for (Row& row : rows) {
      if (row.has_several_ranks() != is_of_several || (!is_of_several && means.empty())) continue;
      for (const auto& rank : row.ranks()) {
        const Place place{row.device, &row.kernel.get(), row.grid, row.block, rank};
        const auto mean = is_of_several ? means.try_emplace(place, &row).first : means.find(place);
        if (mean == means.end() || mean->second->rank == row.rank) continue;
        mean->second->flags.add(RowFlag::runs_differ);
        row.flags.add(RowFlag::runs_differ);
      }
    }
  }
}

class Merger {
 public:
  void add(RunTable run, const std::vector<std::size_t>& places) {
    if (merged_.runs.empty() && has_distinct_columns(run.table)) {
      take_whole(std::move(run.table), run.name);
    } else {
      place_rows(run, places);
      for (std::size_t column = 0; column < run.table.columns.size(); ++column)
        place_column(run, column, places);
      for (Row& row : merged_.table.rows) row.values.shrink_to_fit();
    }
    merged_.runs.push_back(run.name);
  }

  Merged finish() {
    std::map<std::tuple<std::string, const void*, std::string, std::string>, std::size_t> seen;
    for (const Row& row : merged_.table.rows) {
      merged_.occurrences.push_back(++seen[{row.device, &row.kernel.get(), row.grid, row.block}]);
    }
    return std::move(merged_);
  }

 private:
  static bool has_distinct_columns(const Table& table) {
    std::set<std::string> names;
    return std::all_of(table.columns.begin(), table.columns.end(),
                       [&](const Column& column) { return names.insert(lower(column.name)).second; });
  }

  void take_whole(Table table, const std::string& run) {
    merged_.table.rows = std::move(table.rows);
    merged_.missing_from.resize(merged_.table.rows.size());
    for (const Column& column : table.columns) column_named(column.name, column, run);
  }

  void place_rows(const RunTable& run, const std::vector<std::size_t>& places) {
    std::vector<Row>& all = merged_.table.rows;
    std::vector<bool> is_in_run(all.size());
    // A process has another id in each run, and keeps its first in the table.
    std::map<std::pair<std::string, std::string>, std::string> first_ids;  // by rank and id
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Row& row = run.table.rows[i];
      if (places[i] < all.size() && !all[places[i]].process.empty())
        first_ids.try_emplace({row.rank, row.process}, all[places[i]].process);
    }
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Row& row = run.table.rows[i];
      if (places[i] < is_in_run.size()) {
        is_in_run[places[i]] = true;
        complete(all[places[i]], row);
        continue;
      }
      INVARIANT(places[i] == all.size());
      all.push_back(row);
      all.back().values.clear();
      if (const auto id = first_ids.find({row.rank, row.process}); id != first_ids.end())
        all.back().process = id->second;
      merged_.missing_from.push_back(merged_.runs);
    }
    for (std::size_t row = 0; row < is_in_run.size(); ++row) {
      if (!is_in_run[row]) merged_.missing_from[row].push_back(run.name);
    }
  }

  std::size_t column_named(const std::string& name, const Column& source, const std::string& run) {
    std::vector<Column>& all = merged_.table.columns;
    const auto [entry, added] = columns_.emplace(lower(name), all.size());
    if (added) all.push_back({.name = name, .unit = source.unit, .run = run});
    check_table_size(merged_.table.rows.size(), all.size());
    return entry->second;
  }

  void place_column(const RunTable& run, std::size_t source, const std::vector<std::size_t>& places) {
    const Column& column = run.table.columns[source];
    const std::size_t first = column_named(column.name, column, run.name);
    std::string& unit = merged_.table.columns[first].unit;
    if (unit.empty()) unit = column.unit;
    const bool same_unit = column.unit.empty() || lower(unit) == lower(column.unit);

    bool contributed = false;
    std::optional<std::size_t> other;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const std::string_view value = run.table.rows[i].values[source];
      Cells& cells = merged_.table.rows[places[i]].values;
      if (value.empty() || (same_unit && cells[first] == value)) continue;
      // The matcher has found the two counts to be of the same work.
      if ((column.name == kWorkMetric || column.name == kSassWorkMetric) && !cells[first].empty()) continue;
      if (same_unit && cells[first].empty()) {
        cells.set(first, value);
        contributed = true;
        continue;
      }
      if (!other) other = column_named(fmt::format("{} [{}]", column.name, run.name), column, run.name);
      cells.set(*other, value);
      merged_.clashes.push_back({places[i], first, *other});
    }
    std::string& origin = merged_.table.columns[first].run;
    if (contributed && origin != run.name) origin += " + " + run.name;
  }

  Merged merged_;
  std::map<std::string, std::size_t> columns_;
};

}  // namespace

bool RunScope::covers(const Row& row) const {
  const Strings own = row.ranks();
  return (has_transfers || !row.is_transfer()) &&
         (ranks.empty() || own.empty() ||
          std::any_of(own.begin(), own.end(), [&](const std::string& rank) { return ranks.contains(rank); }));
}

void Merged::for_each_row(const RowVisitor& visit) const {
  if (stream) return stream(visit);
  for (std::size_t row = 0; row < table.rows.size(); ++row)
    visit(table.rows[row], occurrences[row], missing_from[row]);
}

void Merged::drop_column(std::string_view name) {
  // A clash points to its columns by their places.
  if (clashes.empty()) keep_columns(table, [&](const Column& column) { return column.name != name; });
}

std::size_t Merged::unmatched() const {
  return static_cast<std::size_t>(
      std::count_if(missing_from.begin(), missing_from.end(),
                    [](const Strings& runs_without) { return !runs_without.empty(); }));
}

std::size_t Merged::rows_with_holes() const {
  std::vector<bool> is_expected(table.columns.size());
  for (const Row& row : table.rows) {
    for (std::size_t column = 0; column < row.values.size(); ++column)
      is_expected[column] = is_expected[column] || !row.values[column].empty();
  }
  // Only some launches are in a column of clashes. A section's own columns depend on the kernel.
  for (const Clash& clash : clashes) is_expected[clash.other_column] = false;
  for (std::size_t column = 0; column < is_expected.size(); ++column)
    is_expected[column] = is_expected[column] && contains(table.columns[column].name, ".");
  return static_cast<std::size_t>(std::count_if(table.rows.begin(), table.rows.end(), [&](const Row& row) {
    for (std::size_t column = 0; column < is_expected.size(); ++column) {
      if (is_expected[column] && row.values[column].empty()) return true;
    }
    return false;
  }));
}

std::size_t Merged::rows_with(RowFlag flag) const {
  return static_cast<std::size_t>(std::count_if(table.rows.begin(), table.rows.end(),
                                                [&](const Row& row) { return row.flags.has(flag); }));
}

void add_rows(Table table, const std::string& run, Merged& merged) {
  std::vector<Column>& columns = merged.table.columns;
  std::vector<std::size_t> places;
  for (const Column& column : table.columns) {
    places.push_back(merged.table.column_named(column.name).value_or(columns.size()));
    if (places.back() == columns.size()) columns.push_back({column.name, column.unit, run});
    if (columns[places.back()].run != run) columns[places.back()].run += " + " + run;
  }
  std::map<std::tuple<std::string, const void*, std::string, std::string>, std::size_t> seen;
  for (Row& row : table.rows) {
    const Cells values = std::exchange(row.values, {});
    for (std::size_t column = 0; column < places.size(); ++column)
      row.values.set(places[column], values[column]);
    merged.occurrences.push_back(++seen[{row.device, &row.kernel.get(), row.grid, row.block}]);
    merged.missing_from.emplace_back();
    merged.table.rows.push_back(std::move(row));
  }
  merged.runs.push_back(run);
}

Merged merge(std::vector<RunTable> runs, Origin origin) {
  std::vector<const Table*> tables;
  for (const RunTable& run : runs) tables.push_back(&run.table);
  std::map<std::size_t, Strings> refuted_in;
  const Matching matching = match_launches(tables, origin);
  const auto places = part_refuted_launches(runs, matching, origin, refuted_in);
  const std::map<std::string, RunScope> scopes = scopes_of(runs, origin);
  const bool processes_overlap =
      std::any_of(tables.begin(), tables.end(), [](const Table* run) { return run->processes_overlap; });
  Merger merger;
  // Each run's memory is freed as soon as it is in the table.
  for (std::size_t run = 0; run < runs.size(); ++run) merger.add(std::move(runs[run]), places[run]);
  Merged merged = merger.finish();
  merged.table.processes_overlap = processes_overlap;
  merged.refuted_in = std::move(refuted_in);
  merged.scopes = scopes;
  merged.is_joined_by_id = matching.is_by_id;
  flag_overlapping_ranks(merged.table.rows);
  for (std::size_t row = 0; row < merged.table.rows.size(); ++row)
    std::erase_if(merged.missing_from[row],
                  [&](const std::string& run) { return !scopes.at(run).covers(merged.table.rows[row]); });
  return merged;
}

}  // namespace metric_bisect
