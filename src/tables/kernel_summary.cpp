#include "tables/kernel_summary.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "tables/quantity.h"

namespace metric_bisect {
namespace {

class Mean {
 public:
  void add(std::string_view value, std::uint64_t launches) {
    if (value.empty()) return;
    if (launches_ == 0) first_ = value;
    all_alike_ = all_alike_ && value == first_;
    launches_ += launches;
    const std::optional<double> number = to_number(value);
    is_numeric_ = is_numeric_ && number;
    sum_ += static_cast<long double>(number.value_or(0)) * static_cast<long double>(launches);
  }

  double sum() const { return static_cast<double>(sum_); }

  std::string mean() const {
    if (all_alike_) return first_;
    return is_numeric_ ? format_number(static_cast<double>(sum_ / static_cast<long double>(launches_))) : "";
  }

  // A total that lacks some launches would be a wrong number.
  std::string total(std::uint64_t launches) const {
    return is_numeric_ && launches_ == launches ? format_number(sum()) : "";
  }

 private:
  std::string first_;
  bool all_alike_ = true;
  bool is_numeric_ = true;
  long double sum_ = 0;
  std::uint64_t launches_ = 0;
};

struct Kernel {
  Row row;
  Strings missing_from;
  std::vector<Mean> means;
};

void add_launch(const Row& launch, const Strings& missing_from, Kernel& kernel) {
  kernel.row.launches += launch.launches;
  kernel.row.flags.add(launch.flags);
  // What differs among the launches is not the kernel's.
  for (const auto field : {&Row::process, &Row::stream}) {
    if (kernel.row.*field != launch.*field) (kernel.row.*field).clear();
  }
  for (const auto field : {&Row::nvtx_range, &Row::registers, &Row::shared_memory}) {
    if (kernel.row.*field != launch.*field) kernel.row.*field = SharedText();
  }
  for (std::size_t column = 0; column < kernel.means.size(); ++column)
    kernel.means[column].add(launch.values[column], launch.launches);
  for (const auto& run : missing_from) {
    if (!contains(kernel.missing_from, run)) kernel.missing_from.push_back(run);
  }
}

std::vector<Kernel> kernels_in(const Merged& launches) {
  std::vector<Kernel> kernels;
  std::map<std::tuple<std::string, const void*, std::string, std::string>, std::size_t> places;
  for (std::size_t i = 0; i < launches.table.rows.size(); ++i) {
    const Row& launch = launches.table.rows[i];
    const auto [place, is_new] =
        places.try_emplace({launch.device, &launch.kernel.get(), launch.grid, launch.block}, kernels.size());
    if (is_new) {
      kernels.push_back({.row = launch, .means = std::vector<Mean>(launches.table.columns.size())});
      kernels.back().row.launches = 0;
    }
    add_launch(launch, launches.missing_from[i], kernels[place->second]);
  }
  return kernels;
}

}  // namespace

std::optional<std::size_t> time_column(const Table& table) {
  for (const char* name : {kTimeMetric, "GPU Speed Of Light Throughput: Duration", "Duration",
                           "gpu__time_duration.avg", "gpc__cycles_elapsed.max", "sm__cycles_elapsed.max",
                           "sm__cycles_elapsed.avg", "sm__cycles_elapsed.sum"}) {
    if (const auto column = table.column_named(name)) return column;
  }
  return std::nullopt;
}

Merged summarise_kernels(const Merged& launches) {
  std::vector<Kernel> kernels = kernels_in(launches);
  const std::optional<std::size_t> time = time_column(launches.table);
  const auto weight = [&](const Kernel& kernel) {
    return time ? kernel.means[*time].sum() : static_cast<double>(kernel.row.launches);
  };
  std::stable_sort(kernels.begin(), kernels.end(),
                   [&](const Kernel& a, const Kernel& b) { return weight(a) > weight(b); });

  Merged summary{
      .table = {.columns = launches.table.columns}, .runs = launches.runs, .problems = launches.problems};
  std::vector<std::size_t> summed;
  for (std::size_t column = 0; column < launches.table.columns.size(); ++column) {
    const Column& source = launches.table.columns[column];
    if (!source.name.ends_with(".sum") && column != time) continue;
    summed.push_back(column);
    summary.table.columns.push_back({"total:" + source.name, source.unit, source.run});
  }
  for (Kernel& kernel : kernels) {
    kernel.row.values.clear();
    for (const Mean& mean : kernel.means) kernel.row.values.push_back(mean.mean());
    for (const std::size_t column : summed)
      kernel.row.values.push_back(kernel.means[column].total(kernel.row.launches));
    summary.table.rows.push_back(std::move(kernel.row));
    summary.occurrences.push_back(1);
    summary.missing_from.push_back(std::move(kernel.missing_from));
  }
  return summary;
}

}  // namespace metric_bisect
