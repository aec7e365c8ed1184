#include "tables/kernel_table.h"

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "tables/kernel_summary.h"
#include "tables/quantity.h"
#include "tables/trace_join.h"

namespace metric_bisect {
namespace {

void add_column(Merged& kernels, Column column, const std::function<std::string(const Row&)>& cell_of) {
  for (Row& row : kernels.table.rows) row.values.set(kernels.table.columns.size(), cell_of(row));
  kernels.table.columns.push_back(std::move(column));
}

void add_shares(Merged& kernels) {
  const std::optional<std::size_t> time = time_column(kernels.table);
  if (!time) return;
  const Column source = kernels.table.columns[*time];
  const std::optional<std::size_t> total = kernels.table.column_named("total:" + source.name);
  if (total && source.name != kDurationColumn && nanoseconds_column(kernels.table) == time)
    add_column(kernels, {kTotalDurationColumn, source.unit, source.run},
               [&](const Row& row) { return std::string(row.values[*total]); });

  if (!has_every_time(kernels.table)) return;
  double all = 0;
  for (const Row& row : kernels.table.rows) all += total_of(row, *time).value_or(0);
  add_column(kernels, {kShareColumn, "%", source.run}, [&](const Row& row) {
    constexpr double kStepsInAPercent = 1e4;
    const std::optional<double> own = total_of(row, *time);
    return own && all > 0 ? format_number(std::round(100 * kStepsInAPercent * *own / all) / kStepsInAPercent)
                          : "";
  });
}

}  // namespace

Merged kernel_table(const Merged& launches, const Trace* trace, bool trace_has_own_run) {
  const bool has_values = trace == nullptr || !launches.table.rows.empty();
  Merged kernels = summarise_kernels(has_values ? launches : trace->totals().kernels);
  if (has_values && trace != nullptr)
    kernels = join_kernels(kernels, summarise_kernels(trace->totals().kernels), trace_has_own_run);
  kernels.problems = launches.problems;
  kernels.is_incomplete = launches.is_incomplete;
  add_shares(kernels);
  return kernels;
}

}  // namespace metric_bisect
