#include "report/top_kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "model/kernel_name.h"
#include "tables/bound_by.h"
#include "tables/kernel_summary.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kTopKernels = 12;
constexpr int kCellsInBar = 10;
constexpr std::size_t kShortestName = 20;
// A kernel is said to be bound by one thing if its shapes with that verdict take this share of its time.
constexpr double kMostOfItsTime = 2.0 / 3;

// A mean over the shapes that have a value, each weighted by its time.
class WeightedMean {
 public:
  void add(std::optional<double> value, double weight) {
    if (!value) return;
    sum_ += *value * weight;
    weight_ += weight;
  }
  std::optional<double> value() const { return weight_ > 0 ? std::optional(sum_ / weight_) : std::nullopt; }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

// All the shapes of one kernel.
struct TopKernel {
  std::string name;
  std::uint64_t calls = 0;
  double time = 0;
  WeightedMean bytes_per_nanosecond;
  WeightedMean tensor;  // in percent of the peak
  std::map<std::string, double> time_bound_by;
};

std::optional<double> first_value(const Table& table, const Row& row, const Strings& metrics) {
  for (const auto& metric : metrics) {
    if (const auto column = table.column_named(metric)) return to_number(row.values[*column]);
  }
  return std::nullopt;
}

std::vector<TopKernel> by_time(const Table& table, const Trace* trace, const Strings& tensor_metrics) {
  const std::optional<std::size_t> time = time_column(table);
  std::map<std::string, TopKernel> by_name;
  for (const Row& row : table.rows) {
    const std::optional<double> total = time ? total_of(row, *time) : std::nullopt;
    // The trace has the kernels of a graph that the counters measured whole.
    if (trace != nullptr && row.flags.has(RowFlag::whole_graph)) continue;
    TopKernel& kernel = by_name[row.kernel.get()];
    kernel.calls += row.launches;
    const double weight = total.value_or(0);
    kernel.time += weight;
    kernel.bytes_per_nanosecond.add(first_value(table, row, {kBandwidthColumn}), weight);
    kernel.tensor.add(first_value(table, row, tensor_metrics), weight);
    if (const auto bound = table.column_named(kBoundColumn))
      kernel.time_bound_by[std::string(row.values[*bound])] += weight;
  }
  std::vector<TopKernel> kernels;
  for (auto& [name, kernel] : by_name) kernels.emplace_back(kernel).name = short_name(name);
  std::stable_sort(kernels.begin(), kernels.end(), [](const TopKernel& a, const TopKernel& b) {
    return std::tie(a.time, a.calls) > std::tie(b.time, b.calls);
  });
  return kernels;
}

std::string bound_by(const TopKernel& kernel) {
  for (const auto& [verdict, time] : kernel.time_bound_by) {
    if (time >= kMostOfItsTime * kernel.time) return verdict;
  }
  return kernel.time_bound_by.empty() ? "" : "mixed";
}

std::string bar_for(double share) {
  constexpr std::array<const char*, 8> kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = static_cast<std::size_t>(std::lround(share * kCellsInBar * 8));
  std::string bar;
  for (std::size_t cell = 0; cell < eighths / 8; ++cell) bar += "█";
  return bar + kEighths.at(eighths % 8) + std::string(kCellsInBar - (eighths + 7) / 8, ' ');
}

struct TimeUnit {
  const char* name;
  double nanoseconds;

  static TimeUnit for_total(double total) { return total < 1e6 ? TimeUnit{"us", 1e3} : TimeUnit{"ms", 1e6}; }

  std::string number(double time) const {
    const double value = time / nanoseconds;
    if (value >= 100) return with_commas(static_cast<std::size_t>(std::llround(value)));
    return fmt::format("{:.{}f}", value, value >= 10 ? 1 : (value >= 0.1 ? 2 : 3));
  }
};

std::string with_unit(double nanoseconds) {
  const TimeUnit unit = TimeUnit::for_total(nanoseconds);
  return unit.number(nanoseconds) + " " + unit.name;
}

struct SummaryColumn {
  std::string heading;
  std::function<std::string(const TopKernel&)> cell_of;
  bool is_text = false;
};

// A column with no value is left out, and the names get the room that is left.
std::string format_top(const std::vector<TopKernel>& kernels, const std::vector<SummaryColumn>& columns,
                       const char* heading, double all_time, const Screen& screen) {
  Strings lines{all_time > 0 ? fmt::format("{:{}}  ", "share", kCellsInBar + 5) : ""};
  for (const TopKernel& kernel : kernels)
    lines.push_back(all_time > 0 ? fmt::format("{:3.0f}% {}  ", 100 * kernel.time / all_time,
                                               bar_for(kernel.time / all_time))
                                 : "");
  for (const SummaryColumn& column : columns) {
    Strings cells{column.heading};
    for (const TopKernel& kernel : kernels) cells.push_back(column.cell_of(kernel));
    if (join(cells, "") == column.heading) continue;
    std::size_t width = 0;
    for (const auto& cell : cells) width = std::max(width, cell.size());
    for (std::size_t i = 0; i < cells.size(); ++i)
      lines[i] += column.is_text ? fmt::format("{:<{}}  ", cells[i], width)
                                 : fmt::format("{:>{}}  ", cells[i], width);
  }
  const std::size_t room = std::max(screen.width, lines[0].size() + kShortestName) - lines[0].size() - 3;
  std::string text = coloured(lines[0] + heading, Colour::strong, screen) + "\n";
  for (std::size_t i = 0; i < kernels.size(); ++i)
    text += lines[i + 1] + printable(clip(kernels[i].name, room)) + "\n";
  return text;
}

std::string format_ranges(const Trace& trace, double all_time, const Screen& screen) {
  std::vector<TopKernel> ranges;
  for (const auto& [range, total] : trace.totals().ranges)
    ranges.push_back({.name = range.domain.empty() ? range.name : range.domain + '@' + range.name,
                      .calls = total.launches,
                      .time = static_cast<double>(total.nanoseconds)});
  if (ranges.empty()) return {};
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](const TopKernel& a, const TopKernel& b) { return a.time > b.time; });
  const std::size_t others = ranges.size() - std::min(ranges.size(), kTopKernels);
  ranges.resize(ranges.size() - others);
  const TimeUnit unit = TimeUnit::for_total(all_time);
  const std::vector<SummaryColumn> columns{
      {unit.name, [&](const TopKernel& range) { return unit.number(range.time); }},
      {"calls", [](const TopKernel& range) { return with_commas(range.calls); }}};
  return format_top(ranges, columns, "in NVTX range", all_time, screen) +
         (others == 0 ? ""
                      : fmt::format("The table's `nvtx_range` has {}.\n", count_of(others, "more range")));
}

}  // namespace

std::string top_kernels(const Merged& kernels, const Trace* trace, const Strings& tensor_metrics,
                        const std::string& path, const Screen& screen) {
  std::vector<TopKernel> top = by_time(kernels.table, trace, tensor_metrics);
  double all_time = 0;
  std::uint64_t all_calls = 0;
  for (const TopKernel& kernel : top) {
    all_time += kernel.time;
    all_calls += kernel.calls;
  }
  const bool has_times = all_time > 0 && nanoseconds_column(kernels.table);
  const bool is_estimate = trace == nullptr && kernels.rows_with(RowFlag::estimated) > 0;
  std::string headline =
      fmt::format("{} of {}", count_of(all_calls, "launch"), count_of(top.size(), "kernel"));
  const bool has_total = has_every_time(kernels.table);
  if (has_times && has_total)
    headline = fmt::format("{}{} in {}", is_estimate ? "An estimated " : "", with_unit(all_time), headline);

  const std::size_t others = top.size() - std::min(top.size(), kTopKernels);
  top.resize(top.size() - others);
  const auto rounded = [](const WeightedMean& mean, const char* sign) {
    const std::optional<double> value = mean.value();
    return value ? with_commas(static_cast<std::size_t>(std::llround(*value))) + sign : "";
  };
  const TimeUnit unit = TimeUnit::for_total(all_time);
  const std::vector<SummaryColumn> columns{
      {unit.name,
       [&](const TopKernel& kernel) { return has_times && kernel.time > 0 ? unit.number(kernel.time) : ""; }},
      {"calls", [](const TopKernel& kernel) { return with_commas(kernel.calls); }},
      {"GB/s", [&](const TopKernel& kernel) { return rounded(kernel.bytes_per_nanosecond, ""); }},
      {"tensor", [&](const TopKernel& kernel) { return rounded(kernel.tensor, "%"); }},
      {"bound by", bound_by, true}};
  std::string text = coloured(headline, Colour::strong, screen) + "\n";
  if (!top.empty()) text += format_top(top, columns, "kernel", has_total ? all_time : 0, screen);
  if (others > 0)
    text += fmt::format("{} in {}.\n",
                        others == 1 ? "1 more kernel is" : with_commas(others) + " more kernels are",
                        path.empty() ? "the table" : printable(path));
  if (trace != nullptr) text += format_ranges(*trace, all_time, screen);
  if (trace != nullptr && trace->totals().transfers > 0)
    text += fmt::format("Copies and memsets took {}, in {}.\n",
                        with_unit(static_cast<double>(trace->totals().transfer_nanoseconds)),
                        count_of(trace->totals().transfers, "call"));
  return text;
}

}  // namespace metric_bisect
