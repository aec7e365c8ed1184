#include "tables/trace_join.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "model/kernel_name.h"
#include "tables/kernel_summary.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// The counter reads about 1 us longer than the trace, and a kernel that runs alone finds other data in the
// caches.
constexpr double kMostTimeRatio = 2;
constexpr double kTimeSlackNanoseconds = 5000;

// Says which rows are of one kernel and shape, as far as both tables spell that alike.
class KernelKeys {
 public:
  using Key = std::tuple<std::string, std::string, std::string, std::string, std::string>;

  KernelKeys(const Table& measured, const Table& timed, bool by_rank) {
    std::set<std::string> devices;
    std::set<const std::string*> kernels;
    for (const Row& row : timed.rows) {
      devices.insert(row.device);
      kernels.insert(&row.kernel.get());
    }
    for (const Row& row : measured.rows) {
      by_device_ = by_device_ || devices.contains(row.device);
      by_rank_ = by_rank_ || (by_rank && !row.rank.get().empty());
      if (kernels.erase(&row.kernel.get()) > 0) spelt_alike_.insert(function_name(row.kernel.get()));
    }
  }

  Key of(const Row& row) {
    const auto [name, is_new] = names_.try_emplace(&row.kernel.get());
    if (is_new) {
      // Another profiler has its own way with a kernel's parameters.
      const std::string function = function_name(row.kernel.get());
      name->second = spelt_alike_.contains(function) ? row.kernel.get() : function;
    }
    return {by_rank_ ? row.rank.get() : "", by_device_ ? row.device : "", name->second, row.grid, row.block};
  }

 private:
  bool by_device_ = false;
  bool by_rank_ = false;
  std::set<std::string> spelt_alike_;
  std::map<const std::string*, std::string> names_;
};

Row with_cells_of(Row row, std::size_t first_column, const Cells& more) {
  for (std::size_t column = 0; column < more.size(); ++column)
    row.values.set(first_column + column, more[column]);
  return row;
}

Row moved_right(Row row, std::size_t columns) {
  const Cells values = std::exchange(row.values, {});
  return with_cells_of(std::move(row), columns, values);
}

Merged frame_for(const Merged& measured, const std::vector<Column>& timed_columns) {
  Merged joined{
      .table = {.columns = measured.table.columns}, .runs = measured.runs, .problems = measured.problems};
  joined.table.columns.insert(joined.table.columns.end(), timed_columns.begin(), timed_columns.end());
  joined.runs.emplace_back(kTraceRun);
  if (!measured.table.rows.empty()) joined.late_columns = measured.late_columns + timed_columns.size();
  return joined;
}

class LaunchJoiner {
 public:
  LaunchJoiner(const Merged& measured, bool is_whole, const Trace& trace)
      : measured_(measured),
        is_whole_(is_whole),
        keys_(measured.table, trace.totals().kernels.table, true),
        time_(nanoseconds_column(measured.table)),
        duration_(*trace.totals().kernels.table.column_named(kDurationColumn)),
        has_been_given_(measured.table.rows.size()) {
    for (std::size_t place = 0; place < measured.table.rows.size(); ++place) {
      const Row& row = measured.table.rows[place];
      Alike& alike = kinds_[keys_.of(row)];
      alike.places.push_back(place);
      alike.measured_launches += row.launches + row.unsampled;
    }
    for (const Row& row : trace.totals().kernels.table.rows)
      kinds_[keys_.of(row)].traced_launches += row.launches;
  }

  void give(const Row& traced, std::size_t occurrence, const RowVisitor& visit) {
    const std::size_t columns = measured_.table.columns.size();
    Alike& alike = kinds_[keys_.of(traced)];
    if (alike.paired == alike.places.size()) return visit(moved_right(traced, columns), occurrence, {});
    const std::size_t place = alike.places[alike.paired++];
    has_been_given_[place] = true;
    const Row& row = measured_.table.rows[place];
    const bool counts_agree = is_whole_ ? alike.measured_launches == alike.traced_launches
                                        : alike.measured_launches <= alike.traced_launches;
    if (counts_agree && times_agree(row, traced)) {
      Row both = with_cells_of(row, columns, traced.values);
      both.flags.add(traced.flags);
      return visit(both, occurrence, measured_.missing_from[place]);
    }
    Row alone = is_whole_ ? row : moved_right(traced, columns);
    alone.flags.add(RowFlag::runs_differ);
    visit(alone, occurrence, {});
  }

  void give_the_rest(const RowVisitor& visit) const {
    for (std::size_t place = 0; place < has_been_given_.size(); ++place) {
      if (!has_been_given_[place])
        visit(measured_.table.rows[place], measured_.occurrences[place], {kTraceRun});
    }
  }

 private:
  struct Alike {
    std::vector<std::size_t> places;  // in the measured table
    std::size_t paired = 0;
    std::uint64_t measured_launches = 0;
    std::uint64_t traced_launches = 0;
  };

  bool times_agree(const Row& row, const Row& traced) const {
    const std::optional<double> measured = time_ ? to_number(row.values[*time_]) : std::nullopt;
    const std::optional<double> duration = to_number(traced.values[duration_]);
    return !measured || !duration ||
           std::max(*measured, *duration) <=
               kMostTimeRatio * std::min(*measured, *duration) + kTimeSlackNanoseconds;
  }

  const Merged& measured_;
  bool is_whole_;
  KernelKeys keys_;
  std::optional<std::size_t> time_;
  std::size_t duration_;
  std::map<KernelKeys::Key, Alike> kinds_;
  std::vector<bool> has_been_given_;
};

}  // namespace

Merged join_launches(Merged measured, bool is_whole, const std::shared_ptr<const Trace>& trace) {
  if (measured.table.rows.empty()) measured = {.problems = measured.problems};
  Merged joined = frame_for(measured, Trace::columns());
  joined.stream = [values = std::make_shared<const Merged>(std::move(measured)), is_whole,
                   trace](const RowVisitor& visit) {
    if (values->table.rows.empty()) return trace->for_each_row(visit);
    LaunchJoiner joiner(*values, is_whole, *trace);
    trace->for_each_row([&](const Row& row, std::size_t occurrence, const Strings& /*missing_from*/) {
      joiner.give(row, occurrence, visit);
    });
    joiner.give_the_rest(visit);
  };
  return joined;
}

Merged join_kernels(const Merged& measured, const Merged& timed) {
  Merged joined = frame_for(measured, timed.table.columns);
  const auto add = [&](Row row, Strings missing_from) {
    joined.table.rows.push_back(std::move(row));
    joined.occurrences.push_back(1);
    joined.missing_from.push_back(std::move(missing_from));
  };
  KernelKeys keys(measured.table, timed.table, false);
  std::map<KernelKeys::Key, std::vector<std::size_t>> places;
  std::map<KernelKeys::Key, std::size_t> timed_rows;
  for (std::size_t place = 0; place < measured.table.rows.size(); ++place)
    places[keys.of(measured.table.rows[place])].push_back(place);
  for (const Row& row : timed.table.rows) ++timed_rows[keys.of(row)];

  const std::size_t columns = measured.table.columns.size();
  std::vector<bool> is_joined(measured.table.rows.size());
  for (const Row& row : timed.table.rows) {
    const KernelKeys::Key key = keys.of(row);
    Row whole = moved_right(row, columns);
    Strings missing_from;
    if (places[key].size() == 1 && timed_rows[key] == 1) {
      const std::size_t place = places[key].front();
      const Row& values = measured.table.rows[place];
      whole = with_cells_of(std::move(whole), 0, values.values);
      whole.flags.add(values.flags);
      whole.sm_share = values.sm_share;
      // The counters' totals are then over other launches than the row's.
      for (std::size_t column = 0; values.launches != row.launches && column < columns; ++column) {
        if (contains(measured.table.columns[column].name, "total:")) whole.values.set(column, "");
      }
      missing_from = measured.missing_from[place];
      is_joined[place] = true;
    }
    add(std::move(whole), std::move(missing_from));
  }
  for (std::size_t place = 0; place < is_joined.size(); ++place) {
    if (!is_joined[place]) add(measured.table.rows[place], {kTraceRun});
  }
  return joined;
}

}  // namespace metric_bisect
