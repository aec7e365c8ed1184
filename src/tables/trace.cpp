#include "tables/trace.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <queue>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "model/kernel_name.h"
#include "model/launch_chooser.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// CUPTI hands records over by thread, and as they end. One that is later than this many others keeps its late
// place.
constexpr std::size_t kRecordsToSort = 65'536;

void read_in_order(const TracedProcess& process, const std::function<void(const TraceRecord&)>& take) {
  const auto is_later = [](const TraceRecord& a, const TraceRecord& b) {
    return std::tie(a.call, a.start) > std::tie(b.call, b.start);
  };
  std::ifstream file(process.path, std::ios::binary);
  std::vector<TraceRecord> waiting;
  for (bool is_last = false; !is_last;) {
    // The latest come first, so the new records go in front.
    std::vector<TraceRecord> records(kRecordsToSort);
    file.read(reinterpret_cast<char*>(records.data()),
              static_cast<std::streamsize>(kRecordsToSort * sizeof(TraceRecord)));
    is_last = !file;
    records.resize(static_cast<std::size_t>(file.gcount()) / sizeof(TraceRecord));
    std::reverse(records.begin(), records.end());
    waiting.insert(waiting.begin(), records.begin(), records.end());
    if (!std::is_sorted(waiting.begin(), waiting.end(), is_later))
      std::stable_sort(waiting.begin(), waiting.end(), is_later);
    for (; waiting.size() > (is_last ? 0 : kRecordsToSort); waiting.pop_back()) {
      // A daemon of the program's may have written more since its replies were read.
      if (waiting.back().work < process.works.size() && waiting.back().scope < process.scopes.size())
        take(waiting.back());
    }
  }
}

struct Pick {
  std::uint64_t number = 0;  // of a kernel, among all that its process ran
  bool has_row = false;
  bool is_in_totals = false;
  std::uint64_t untrimmed_start = 0;
  RowFlags flags;
};

// A programmatic dependent launch starts while the kernel before it runs, and waits for that inside itself.
// Its own time is from that kernel's end.
class StreamClocks {
 public:
  // True if the record started early.
  bool trim(TraceRecord& kernel) {
    if (!kernel.has_ended()) return false;
    const std::uint64_t before = std::exchange(ends_[kernel.stream], kernel.end);
    if (kernel.start >= before || kernel.end <= before) return false;
    kernel.start = before;
    return true;
  }

 private:
  std::unordered_map<std::uint32_t, std::uint64_t> ends_;
};

void read_and_choose(const TracedProcess& process, const Selection& selection,
                     const std::function<void(const TraceRecord&, const Pick&)>& take) {
  const auto is_listed = [&](std::uint64_t number) {
    return std::binary_search(process.chosen->begin(), process.chosen->end(), number);
  };
  // The scopes are few, so they are judged once, and the chooser applies the other filters.
  std::vector<bool> in_scope;
  const LaunchChooser judge(selection);
  for (const TracedScope& scope : process.scopes)
    in_scope.push_back(judge.is_in_scope(scope.ranges, scope.last_call == ProfilerCall::start));
  Selection others = selection;
  others.profile_from_start = true;
  others.nvtx_include.clear();
  LaunchChooser chooser(others, Overlap::is_harmless);
  const bool has_other_filters = others != Selection{};
  StreamClocks clocks;
  const OpenRanges no_ranges;
  std::uint64_t kernels = 0;
  read_in_order(process, [&](TraceRecord record) {
    const TracedWork& work = process.works[record.work];
    const bool is_in_scope = in_scope[record.scope];
    Pick pick{.untrimmed_start = record.start};
    if (record.graph_node != 0) pick.flags.add(RowFlag::graph_node);
    if (work.kind != WorkKind::kernel) {
      pick.has_row = pick.is_in_totals =
          process.chosen ? is_listed(kernels) && is_listed(kernels + 1)
                         : is_in_scope && selection.kernel.empty() && chooser.is_within_counts();
      return take(record, pick);
    }
    pick.number = ++kernels;
    if (clocks.trim(record)) pick.flags.add(RowFlag::started_early);
    if (work.launches_kernels) pick.flags.add(RowFlag::launches_kernels);
    pick.has_row = pick.is_in_totals = process.chosen ? is_listed(kernels) : is_in_scope;
    if (is_in_scope && has_other_filters) {
      const LaunchChooser::Decision decision =
          chooser.choose({work.name, work.device, work.shape, no_ranges});
      pick.has_row = decision.choice == Choice::profile;
      pick.is_in_totals = pick.has_row || decision.is_beyond_sample;
    }
    take(record, pick);
  });
}

// A row with the fields that all the launches of that work share.
Row first_row_of(const TracedProcess& process, const TracedWork& work) {
  Row row{.device = std::to_string(work.device),
          .kernel = SharedText(work.name),
          .process = process.id,
          .rank = process.rank};
  if (work.kind != WorkKind::kernel) return row;
  row.grid = grid_of(work.shape);
  row.block = block_of(work.shape);
  row.registers = std::to_string(work.registers);
  row.shared_memory = std::to_string(work.shared_memory);
  return row;
}

Cells cells_of(const TracedWork& work, const std::string& duration) {
  return Cells({std::string(kWorkKindNames.of(work.kind)), "", duration,
                work.occupancy ? format_number(*work.occupancy) : "", work.occupancy_limiter, ""});
}

// --per-kernel takes its sample from the launches that share this.
auto sample_key(const TracedProcess& process, const TracedWork& work) {
  return std::tuple(process.path, work.device, work.name, work.shape);
}

// Places in Trace::columns().
enum TraceCell : std::size_t { kStartCell = 1, kDurationCell = 2, kBytesCell = 5 };

struct WorkTotal {
  std::uint64_t launches = 0;
  std::uint64_t nanoseconds = 0;
  TraceRecord first;
  bool shares_stream = true;
  bool shares_scope = true;
  double squares = 0;  // of the durations
  RowFlags flags;

  double mean() const { return static_cast<double>(nanoseconds) / static_cast<double>(launches); }
  double deviation() const {
    return std::sqrt(std::max(squares / static_cast<double>(launches) - mean() * mean(), 0.0));
  }

  void add(const TraceRecord& record, RowFlags more) {
    if (launches++ == 0) first = record;
    nanoseconds += record.end - record.start;
    shares_stream = shares_stream && record.stream == first.stream;
    shares_scope = shares_scope && record.scope == first.scope;
    squares +=
        static_cast<double>(record.end - record.start) * static_cast<double>(record.end - record.start);
    flags.add(more);
  }
};

// A range that is open twice, as in a recursion, counts once.
void add_to_ranges(const OpenRanges& open, const RangeTotal& more, std::map<NvtxRange, RangeTotal>& totals) {
  if (more.launches == 0) return;
  std::set<NvtxRange> ranges(open.pushed.begin(), open.pushed.end());
  ranges.insert(open.started.begin(), open.started.end());
  for (const NvtxRange& range : ranges) {
    totals[range].launches += more.launches;
    totals[range].nanoseconds += more.nanoseconds;
  }
}

Row row_of_total(const TracedProcess& process, const WorkTotal& total) {
  const TracedWork& work = process.works[total.first.work];
  Row row = first_row_of(process, work);
  row.launches = total.launches;
  row.values = cells_of(work, total.first.has_ended() ? format_number(total.mean()) : "");
  if (total.shares_stream) row.stream = std::to_string(total.first.stream);
  if (total.shares_scope) row.nvtx_range = describe(process.scopes[total.first.scope].ranges);
  row.flags = total.flags;
  return row;
}

}  // namespace

Trace::Trace(std::vector<TracedProcess> processes, Selection selection, std::shared_ptr<void> folder)
    : processes_(std::move(processes)), selection_(std::move(selection)), folder_(std::move(folder)) {
  totals_.kernels = {.table = {.columns = columns()}, .runs = {kTraceRun}};
  std::map<std::string, KernelSummary> all_kernels;
  for (const TracedProcess& process : processes_) add_totals(process, all_kernels);
  for (auto& [name, kernel] : all_kernels) {
    kernel.name = name;
    if (kernel.calls > 0) totals_.all_kernels.push_back(std::move(kernel));
  }
  totals_.kernels.occurrences.resize(totals_.kernels.table.rows.size(), 1);
  totals_.kernels.missing_from.resize(totals_.kernels.table.rows.size());
}

Trace Trace::with_launches(const LaunchSet& set) const {
  std::vector<TracedProcess> processes = processes_;
  std::uint32_t place = 0;
  for (TracedProcess& process : processes) {
    std::vector<std::uint64_t> chosen;
    std::uint64_t number = 0;
    read_in_order(process, [&](const TraceRecord& record) {
      if (process.works[record.work].kind != WorkKind::kernel) return;
      ++number;
      if (std::binary_search(set.begin(), set.end(), place++)) chosen.push_back(number);
    });
    process.chosen = std::move(chosen);
  }
  return {std::move(processes), {}, folder_};
}

std::vector<Column> Trace::columns() {
  return {{kKindColumn, "", kTraceRun},         {kStartColumn, "ns", kTraceRun},
          {kDurationColumn, "ns", kTraceRun},   {"theoretical_occupancy", "%", kTraceRun},
          {"occupancy_limiter", "", kTraceRun}, {kBytesColumn, "byte", kTraceRun}};
}

void Trace::add_totals(const TracedProcess& process, std::map<std::string, KernelSummary>& all_kernels) {
  std::vector<std::pair<KernelSummary*, std::string>> summaries;  // by work, with its grid
  for (const TracedWork& work : process.works) {
    summaries.emplace_back(&all_kernels[work.name], grid_of(work.shape));
    if (work.peak_bandwidth > 0) totals_.peak_bandwidths[std::to_string(work.device)] = work.peak_bandwidth;
  }
  std::map<std::pair<std::uint32_t, bool>, WorkTotal> totals;  // by work, and by whether it has a time
  std::vector<RangeTotal> scopes(process.scopes.size());
  read_and_choose(process, selection_, [&](const TraceRecord& record, const Pick& pick) {
    const std::uint64_t nanoseconds = record.has_ended() ? record.end - record.start : 0;
    if (record.has_ended()) first_start_ = std::min(first_start_, record.start);
    if (pick.has_row) ++totals_.rows;
    if (pick.has_row && !record.has_ended()) ++totals_.untimed_rows;
    if (process.works[record.work].kind == WorkKind::kernel) {
      const auto& [summary, grid] = summaries[record.work];
      ++summary->calls;
      summary->seconds += static_cast<double>(nanoseconds) * 1e-9;
      summary->add_launches(grid, 1);
      if (pick.is_in_totals && !pick.has_row) ++unsampled_[sample_key(process, process.works[record.work])];
      if (!pick.is_in_totals) return;
      totals[{record.work, record.has_ended()}].add(record, pick.flags);
      ++scopes[record.scope].launches;
      scopes[record.scope].nanoseconds += nanoseconds;
    } else if (pick.is_in_totals) {
      ++totals_.transfers;
      totals_.transfer_nanoseconds += nanoseconds;
    }
  });
  for (std::size_t scope = 0; scope < scopes.size(); ++scope)
    add_to_ranges(process.scopes[scope].ranges, scopes[scope], totals_.ranges);
  for (const auto& [key, total] : totals) {
    const Row& row = totals_.kernels.table.rows.emplace_back(row_of_total(process, total));
    double& deviation = totals_.deviations[{row.kernel, row.grid, row.block}];
    deviation = std::max(deviation, total.deviation());
    if (row.flags.has(RowFlag::launches_kernels))
      totals_.launching_kernels.insert(function_name(row.kernel.get()));
  }
}

void Trace::for_each_record(const TracedProcess& process,
                            const std::function<void(const TraceRecord&, bool)>& visit) const {
  read_and_choose(process, selection_, [&](TraceRecord record, const Pick& pick) {
    record.start = pick.untrimmed_start;
    visit(record, pick.has_row);
  });
}

void for_each_host_record(const TracedProcess& process, const std::function<void(const HostRecord&)>& visit) {
  std::ifstream file(process.host_path, std::ios::binary);
  for (HostRecord record; file.read(reinterpret_cast<char*>(&record), sizeof record);) {
    if (record.name < process.host_names.size()) visit(record);
  }
}

void Trace::for_each_row(const RowVisitor& visit) const {
  std::map<std::tuple<int, std::string, Shape>, std::size_t> occurrences;
  auto unsampled = unsampled_;
  for (const TracedProcess& process : processes_) {
    std::vector<std::pair<Row, std::size_t*>> rows;  // by work, with its count of occurrences
    for (const TracedWork& work : process.works) {
      rows.emplace_back(first_row_of(process, work), &occurrences[{work.device, work.name, work.shape}]);
      rows.back().first.values = cells_of(work, "");
    }
    std::vector<SharedText> ranges;
    for (const TracedScope& scope : process.scopes) ranges.emplace_back(describe(scope.ranges));
    read_and_choose(process, selection_, [&](const TraceRecord& record, const Pick& pick) {
      if (!pick.has_row) return;
      auto& [row, occurrence] = rows[record.work];
      row.values.set(kStartCell, record.has_ended() ? std::to_string(record.start - first_start_) : "");
      row.values.set(kDurationCell, record.has_ended() ? std::to_string(record.end - record.start) : "");
      if (pick.number == 0) row.values.set(kBytesCell, record.bytes == 0 ? "" : std::to_string(record.bytes));
      if (pick.number != 0) row.launch = std::to_string(pick.number);
      row.stream = std::to_string(record.stream);
      row.nvtx_range = ranges[record.scope];
      row.flags = pick.flags;
      row.call = record.call;
      const auto passed_over = unsampled.empty()
                                   ? unsampled.end()
                                   : unsampled.find(sample_key(process, process.works[record.work]));
      row.unsampled = passed_over == unsampled.end() ? 0 : std::exchange(passed_over->second, 0);
      visit(row, ++*occurrence, {});
    });
  }
}

LaunchList Trace::launches() const {
  LaunchList list;
  std::uint32_t number = 0;
  for (const TracedProcess& process : processes_) {
    const auto first_work = static_cast<std::uint32_t>(list.works.size());
    const auto first_scope = static_cast<std::uint32_t>(list.scopes.size());
    const std::size_t earlier_launches = list.launches.size();
    list.works.insert(list.works.end(), process.works.begin(), process.works.end());
    list.scopes.insert(list.scopes.end(), process.scopes.begin(), process.scopes.end());
    read_in_order(process, [&](const TraceRecord& record) {
      if (process.works[record.work].kind == WorkKind::kernel)
        list.launches.push_back(
            {number, first_work + record.work, first_scope + record.scope, record.graph_node != 0});
    });
    if (list.launches.size() > earlier_launches) ++number;
  }
  return list;
}

}  // namespace metric_bisect
