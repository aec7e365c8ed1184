
#include "report/top_kernels.h"

#include <doctest/doctest.h>

#include "tables/kernel_summary.h"

namespace metric_bisect {

TEST_CASE("a kernel is bound by what it uses most, or by latency if that is under half") {
  // The device's memory moves 1,000 bytes in a nanosecond. The trace has no records, only that peak.
  const Trace trace({{.works = {{.peak_bandwidth = 1e12}}}}, {}, nullptr);
  const auto bound_by = [&](const char* bytes, const char* tensor, const char* issued) {
    Merged kernels{.table = {.columns = {{kTimeMetric, "ns"}, {"dram__bytes.sum"}, {"tensor"}, {"issued"}}}};
    kernels.table.rows.push_back(
        {.device = "0", .kernel = SharedText("k"), .values = Cells({"10", bytes, tensor, issued})});
    const Strings words = split(top_kernels(kernels, &trace, {{"tensor"}, {"issued"}}, "", {}), " \n");
    return words[words.size() - 2];
  };
  CHECK(bound_by("8000", "60", "10") == "memory");
  CHECK(bound_by("5000", "60", "10") == "compute");
  CHECK(bound_by("1000", "0", "50") == "compute");
  CHECK(bound_by("4900", "49", "49") == "latency");
  CHECK(bound_by("", "60", "10") == "60%");
}

}  // namespace metric_bisect
