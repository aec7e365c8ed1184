#include "tables/bound_by.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "tables/kernel_summary.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// ncu speaks of latency where both of its throughputs are below this.
constexpr double kBusyPercent = 60;
constexpr const char* kNvidiasCompute = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
constexpr const char* kNvidiasMemory = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";
constexpr double kBytesInASector = 32;
// Samples stand for launches whose times are within this share of theirs, and this long besides. The counter
// reads about 1 us longer than the trace.
constexpr double kLikeShare = 0.25;
constexpr double kLikeNanoseconds = 2000;

class BoundJudge {
 public:
  BoundJudge(const Table& table, const Row& row, const Trace* trace)
      : table_(table), row_(row), trace_(trace) {}

  // In bytes a nanosecond, from the bytes and the time of the same launches.
  std::optional<double> bandwidth() const {
    std::optional<double> bytes = value_of("dram__bytes.sum");
    const auto read = largest_of({"dram__bytes_read.sum", "dram__bytes_op_read.sum"});
    const auto written = largest_of({"dram__bytes_write.sum", "dram__bytes_op_write.sum"});
    if (!bytes && read && written) bytes = *read + *written;
    if (const auto sectors = value_of("lts__d_sectors_fill_sysmem.sum"); !bytes && sectors)
      bytes = *sectors * kBytesInASector;
    const double nanoseconds = value_of(kTimeMetric).value_or(0);
    return bytes && nanoseconds > 0 ? std::optional(*bytes / nanoseconds) : std::nullopt;
  }

  std::string bound(const Utilisations& metrics) const {
    const bool has_nvidias = value_of(kNvidiasCompute) && value_of(kNvidiasMemory);
    const std::optional<double> compute =
        has_nvidias ? value_of(kNvidiasCompute) : largest_of(metrics.compute);
    const std::optional<double> memory = has_nvidias ? value_of(kNvidiasMemory) : memory_use(metrics);
    if (!compute || !memory) return {};
    if (!samples_stand_for_all() || row_.flags.has(RowFlag::launch_overhead)) return "unclear";
    // In a green context, the SMs that the kernel may not use are in the mean too.
    const double own_compute = *compute / row_.sm_share;
    if (std::max(own_compute, *memory) >= kBusyPercent) return *memory > own_compute ? "memory" : "compute";
    // A part that was not measured may be at its peak, unless the SMs are idle for too long for that.
    const bool is_idle = largest_of(metrics.activity).value_or(100) / row_.sm_share < kBusyPercent;
    return has_nvidias || is_idle ? "latency" : "unclear";
  }

 private:
  std::optional<double> value_of(const std::string& name) const {
    const std::optional<std::size_t> column = table_.column_named(name);
    return column ? to_number(row_.values[*column]) : std::nullopt;
  }

  std::optional<double> largest_of(const Strings& names) const {
    std::optional<double> largest;
    for (const auto& name : names) largest = std::max(largest, value_of(name));
    return largest;
  }

  std::optional<double> memory_use(const Utilisations& metrics) const {
    std::optional<double> largest;
    for (const auto& name : metrics.memory) {
      if (const std::optional<double> value = value_of(name))
        largest = std::max(largest.value_or(0), *value / (name.starts_with("l1tex") ? row_.sm_share : 1));
    }
    if (!bandwidth() || trace_ == nullptr || !trace_->totals().peak_bandwidths.contains(row_.device))
      return std::nullopt;
    return std::max(largest.value_or(0),
                    100e9 * bandwidth().value_or(0) / trace_->totals().peak_bandwidths.at(row_.device));
  }

  bool samples_stand_for_all() const {
    const std::optional<double> sampled = value_of(kTimeMetric);
    const std::optional<double> traced = value_of(kDurationColumn);
    if (trace_ == nullptr || !sampled || !traced) return true;
    const auto deviation = trace_->totals().deviations.find({row_.kernel, row_.grid, row_.block});
    const double slack = kLikeShare * *traced + kLikeNanoseconds;
    return std::abs(*sampled - *traced) <= slack &&
           (deviation == trace_->totals().deviations.end() || deviation->second <= slack);
  }

  const Table& table_;
  const Row& row_;
  const Trace* trace_;
};

}  // namespace

void add_bounds(Merged& merged, const Utilisations& metrics, const Trace* trace) {
  const auto add = [&](const Column& column, const std::function<std::string(const BoundJudge&)>& cell_of) {
    Strings cells;
    for (const Row& row : merged.table.rows) cells.push_back(cell_of({merged.table, row, trace}));
    if (join(cells, "").empty()) return;
    for (std::size_t row = 0; row < cells.size(); ++row)
      merged.table.rows[row].values.set(merged.table.columns.size(), cells[row]);
    merged.table.columns.push_back(column);
  };
  add({kBandwidthColumn, "Gbyte/s"}, [](const BoundJudge& judge) {
    const std::optional<double> bandwidth = judge.bandwidth();
    return bandwidth ? format_number(std::round(*bandwidth * 100) / 100) : "";
  });
  add({kBoundColumn}, [&](const BoundJudge& judge) { return judge.bound(metrics); });
}

}  // namespace metric_bisect
