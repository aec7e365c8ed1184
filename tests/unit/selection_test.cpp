#include <doctest/doctest.h>

#include "collect/replay_plan.h"
#include "model/nvtx_filter.h"

namespace metric_bisect {
namespace {

TEST_CASE("NVTX expressions choose what they choose in ncu") {
  const OpenRanges ranges{.pushed = {{"", "epoch"}, {"lib", "gemm"}, {"", "step"}, {"", "a/b"}},
                          .started = {{"", "run"}}};
  for (const char* matching :
       {"step/", "epoch/step", "[epoch", R"(a\/b])", R"(epoch/*/a\/b)", R"(epoch/+/a\/b)", "epoch/*/step",
        "lib@gemm/", "run", "run,step", "regex:st.*/", "regex:l.b@ge.*/"}) {
    CAPTURE(matching);
    CHECK(NvtxFilter(matching).matches(ranges));
  }
  for (const char* other :
       {"run/", "step/epoch", "[step", "step]", "epoch/+/step", "gemm/", "ste/", "run,other"}) {
    CAPTURE(other);
    CHECK(!NvtxFilter(other).matches(ranges));
  }
  CHECK(NvtxFilter(nvtx_expression({"", "a/b"}, true)).matches(ranges));
  CHECK(!NvtxFilter("regex:(").is_valid());
  CHECK(!NvtxFilter("/").is_valid());
}

TEST_CASE("kernel replay is for few launches after a slow start") {
  const auto choose = [](double seconds, LaunchCounts launch_counts) {
    return choose_replay(
               {.passes = 3, .runs = 3, .first_run_seconds = seconds, .first_run = std::move(launch_counts)})
        .replay;
  };
  CHECK(choose(60, {.chosen = 100}) == Replay::kernel);
  CHECK(choose(60, {.chosen = 5000}) == Replay::application);
  CHECK(choose(1, {.chosen = 100}) == Replay::application);
  CHECK(choose(60, {.chosen = 100, .whole_graphs = 1}) == Replay::application);
}

}  // namespace
}  // namespace metric_bisect
