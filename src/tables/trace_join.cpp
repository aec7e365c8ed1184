#include "tables/trace_join.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/invariant.h"
#include "model/kernel_name.h"
#include "tables/kernel_summary.h"
#include "tables/launch_matching.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// Spells the kernels and devices of two tables alike, since another profiler has its own way with both.
class CommonSpelling {
 public:
  using Key = std::tuple<std::string, const std::string*, std::string, std::string>;

  CommonSpelling(const Table& measured, const Table& timed) {
    std::set<std::string> devices;
    std::set<const std::string*> kernels;
    for (const Row& row : timed.rows) {
      devices.insert(row.device);
      kernels.insert(&row.kernel.get());
    }
    for (const Row& row : measured.rows) {
      by_device_ = by_device_ || devices.contains(row.device);
      by_shape_ = by_shape_ || !row.grid.empty();
      if (kernels.erase(&row.kernel.get()) > 0) spelt_alike_.insert(function_name(row.kernel.get()));
    }
  }

  // The row's kernel and shape.
  Key key_of(const Row& row) {
    return {by_device_ ? row.device : "", &name_of(row).get(), by_shape_ ? row.grid : "",
            by_shape_ ? row.block : ""};
  }

  // All that the matcher can compare between the two.
  Row identity_of(const Row& row, Cells values) {
    return {.device = by_device_ ? row.device : "",
            .kernel = name_of(row),
            .grid = by_shape_ ? row.grid : "",
            .block = by_shape_ ? row.block : "",
            .values = std::move(values),
            .process = row.process,
            .rank = row.rank,
            .flags = row.flags,
            .unsampled = row.unsampled};
  }

 private:
  const SharedText& name_of(const Row& row) {
    const auto [name, is_new] = names_.try_emplace(&row.kernel.get(), row.kernel);
    if (is_new && !spelt_alike_.contains(function_name(row.kernel.get())))
      name->second = function_name(row.kernel.get());
    return name->second;
  }

  bool by_device_ = false;
  bool by_shape_ = false;  // nvprof's rows of metrics have none
  std::set<std::string> spelt_alike_;
  std::map<const std::string*, SharedText> names_;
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

Merged frame_for(const Merged& measured, std::vector<Column> timed_columns, bool has_own_run) {
  Merged joined{
      .table = {.columns = measured.table.columns}, .runs = measured.runs, .problems = measured.problems};
  if (has_own_run || joined.runs.empty()) joined.runs.emplace_back(kTraceRun);
  for (Column& column : timed_columns) column.run = joined.runs.back();
  joined.table.columns.insert(joined.table.columns.end(), timed_columns.begin(), timed_columns.end());
  return joined;
}

// For a row whose measured launches are not all that the trace has.
void estimate_totals(const Table& measured, Row& row) {
  row.flags.add(RowFlag::estimated);
  for (std::size_t column = 0; column < measured.columns.size(); ++column) {
    const std::string& name = measured.columns[column].name;
    if (name.starts_with("total:")) row.values.set(column, "");
    if (const auto estimate = measured.column_named(kEstimatePrefix + name)) {
      const std::optional<double> total = total_of(row, column);
      row.values.set(*estimate, total ? format_number(std::round(*total)) : "");
    }
  }
}

struct Partner {
  std::size_t row = 0;  // of the measured table
  bool is_refuted = false;
};

// By the place of a row in the trace. A trace may be too large to hold, so the matcher gets only its first
// launches of each kernel and shape that was measured, as a sample with a count of the rest.
std::map<std::size_t, Partner> find_partners(const Table& measured, const Trace& trace, bool has_own_run) {
  CommonSpelling spelling(measured, trace.totals().kernels.table);
  const std::optional<std::size_t> time = nanoseconds_column(measured);
  Table ours{.columns = {{kTimeMetric, "ns"}},
             .processes_overlap = measured.processes_overlap,
             .is_cut_short = measured.is_cut_short};
  std::map<std::pair<std::string, CommonSpelling::Key>, std::size_t> rows_in_process;
  std::map<CommonSpelling::Key, std::size_t> most_rows;
  std::map<std::tuple<std::string, std::string, std::uint32_t>, std::size_t> row_of_call;
  for (const Row& row : measured.rows) {
    if (!has_own_run && row.call != 0) row_of_call[{row.rank, row.process, row.call}] = ours.rows.size();
    ours.rows.push_back(spelling.identity_of(row, Cells({time ? std::string(row.values[*time]) : ""})));
    std::size_t& most = most_rows[spelling.key_of(row)];
    most = std::max(most, ++rows_in_process[{row.process, spelling.key_of(row)}]);
  }

  Table sample{.columns = Trace::columns()};
  std::vector<std::size_t> places;
  std::map<std::tuple<std::string, std::string, CommonSpelling::Key>, std::vector<std::size_t>> sampled;
  std::size_t next_place = 0;
  trace.for_each_row([&](const Row& row, std::size_t /*occurrence*/, const Strings& /*missing_from*/) {
    const std::size_t place = next_place++;
    const auto most = most_rows.find(spelling.key_of(row));
    // In the counters' own run, only a graph that they measured whole still runs as a graph.
    if (most == most_rows.end() || (!has_own_run && row.flags.has(RowFlag::graph_node))) return;
    Row identity = spelling.identity_of(row, row.values);
    if (const auto same = row_of_call.find({row.rank, row.process, row.call}); same != row_of_call.end()) {
      identity.call = ours.rows[same->second].call = row.call;
    } else if (auto& alike = sampled[{row.rank, row.process, most->first}]; alike.size() < most->second) {
      alike.push_back(sample.rows.size());
    } else {
      sample.rows[alike.front()].unsampled += 1 + row.unsampled;
      return;
    }
    sample.rows.push_back(std::move(identity));
    places.push_back(place);
  });

  // The measured table comes first, so its rows have the first launches, in order.
  const Matching matching =
      match_launches({&ours, &sample}, has_own_run ? Origin::collection : Origin::one_run);
  std::map<std::size_t, Partner> partners;
  for (std::size_t row = 0; row < places.size(); ++row) {
    const std::size_t launch = matching.launch_of.back()[row];
    if (launch >= ours.rows.size()) continue;
    INVARIANT(matching.launch_of.front()[launch] == launch);
    partners[places[row]] = {launch, matching.is_refuted[launch]};
  }
  return partners;
}

void visit_joined_rows(const Merged& measured, const Trace& trace,
                       const std::map<std::size_t, Partner>& partners, const RowVisitor& visit) {
  const std::size_t columns = measured.table.columns.size();
  std::vector<bool> has_partner(measured.table.rows.size());
  std::size_t place = 0;
  trace.for_each_row([&](const Row& traced, std::size_t occurrence, const Strings& /*missing_from*/) {
    const auto found = partners.find(place++);
    if (found == partners.end()) return visit(moved_right(traced, columns), occurrence, {});
    const Partner& partner = found->second;
    has_partner[partner.row] = true;
    Row row = measured.table.rows[partner.row];
    if (!partner.is_refuted) {
      row = with_cells_of(std::move(row), columns, traced.values);
      // Such a row spells its device in its own way too, and the table must have one spelling.
      if (row.grid.empty())
        std::tie(row.device, row.grid, row.block) = std::tie(traced.device, traced.grid, traced.block);
    } else if (measured.table.is_cut_short) {
      row = moved_right(traced, columns);
    }
    // The trace's rows are all there, so only the trace says which launches have none.
    row.unsampled = traced.unsampled;
    row.flags.add(traced.flags);
    if (partner.is_refuted) row.flags.add(RowFlag::runs_differ);
    visit(row, occurrence, partner.is_refuted ? Strings{} : measured.missing_from[partner.row]);
  });
  for (std::size_t row = 0; row < has_partner.size(); ++row) {
    if (!has_partner[row]) visit(measured.table.rows[row], measured.occurrences[row], {kTraceRun});
  }
}

}  // namespace

Merged join_launches(Merged measured, const std::shared_ptr<const Trace>& trace, bool has_own_run) {
  if (measured.table.rows.empty()) {
    Merged alone = frame_for({.problems = measured.problems}, Trace::columns(), true);
    alone.stream = [trace](const RowVisitor& visit) { trace->for_each_row(visit); };
    return alone;
  }
  Merged joined = frame_for(measured, Trace::columns(), has_own_run);
  auto partners = find_partners(measured.table, *trace, has_own_run);
  joined.stream = [values = std::make_shared<const Merged>(std::move(measured)),
                   partners = std::move(partners),
                   trace](const RowVisitor& visit) { visit_joined_rows(*values, *trace, partners, visit); };
  return joined;
}

Merged join_kernels(const Merged& measured, const Merged& timed, bool has_own_run) {
  Merged joined = frame_for(measured, timed.table.columns, has_own_run);
  const auto add = [&](Row row, Strings missing_from) {
    joined.table.rows.push_back(std::move(row));
    joined.occurrences.push_back(1);
    joined.missing_from.push_back(std::move(missing_from));
  };
  CommonSpelling spelling(measured.table, timed.table);
  std::map<CommonSpelling::Key, std::vector<std::size_t>> places;
  std::map<CommonSpelling::Key, std::size_t> timed_rows;
  for (std::size_t place = 0; place < measured.table.rows.size(); ++place)
    places[spelling.key_of(measured.table.rows[place])].push_back(place);
  for (const Row& row : timed.table.rows) ++timed_rows[spelling.key_of(row)];

  const std::size_t columns = measured.table.columns.size();
  std::vector<bool> is_joined(measured.table.rows.size());
  for (const Row& row : timed.table.rows) {
    const CommonSpelling::Key key = spelling.key_of(row);
    Row whole = moved_right(row, columns);
    Strings missing_from;
    if (places[key].size() == 1 && timed_rows[key] == 1) {
      const std::size_t place = places[key].front();
      const Row& values = measured.table.rows[place];
      whole = with_cells_of(std::move(whole), 0, values.values);
      whole.flags.add(values.flags);
      whole.sm_share = values.sm_share;
      if (values.launches != row.launches) estimate_totals(measured.table, whole);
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
