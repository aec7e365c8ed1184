#include "tables/bound_by.h"

#include <doctest/doctest.h>

#include <map>
#include <string>

#include "tables/kernel_summary.h"

namespace metric_bisect {

TEST_CASE("a kernel is bound by what is at 60% of its peak, and latency is claimed only where it is shown") {
  // The device's memory moves 1,000 bytes in a nanosecond. The trace has no records, only that peak.
  const Trace trace({{.works = {{.peak_bandwidth = 1e12}}}}, {}, nullptr);
  const auto bound_by = [&](std::map<std::string, std::string> values, double sm_share = 1) {
    values.insert({{kTimeMetric, "10000"}, {"dram__bytes.sum", "0"}, {"issued", "5"}, {"active", "99"}});
    Merged kernels{.table = {.rows = {{.device = "0", .sm_share = sm_share}}}};
    for (const auto& [name, value] : values) {
      kernels.table.columns.push_back({name});
      kernels.table.rows[0].values.push_back(value);
    }
    add_bounds(kernels, {{"issued", "pipe"}, {"cache"}, {"active"}}, &trace);
    return std::string(kernels.table.rows[0].values[*kernels.table.column_named(kBoundColumn)]);
  };
  CHECK(bound_by({{"dram__bytes.sum", "8000000"}, {"pipe", "70"}}) == "memory");
  CHECK(bound_by({{"cache", "90"}}) == "memory");
  CHECK(bound_by({{"cache", "50"}, {"pipe", "60"}}) == "compute");
  CHECK(bound_by({{"pipe", "24"}}, 0.25) == "compute");
  CHECK(bound_by({}) == "unclear");
  CHECK(bound_by({{"active", "40"}}) == "latency");
  CHECK(bound_by({{"sm__throughput.avg.pct_of_peak_sustained_elapsed", "59"},
                  {"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "9"}}) == "latency");
  CHECK(bound_by({{"pipe", "99"}, {"duration", "30000"}}) == "unclear");
}

}  // namespace metric_bisect
