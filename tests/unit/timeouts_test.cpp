#include "probing/timeouts.h"

#include <doctest/doctest.h>

namespace metric_bisect {
namespace {

double patience_after_trace(double seconds, std::uint64_t launches, const Items& items) {
  Timeouts timeouts(std::nullopt, false);
  timeouts.learn_from_trace({.seconds = seconds, .kernels = {{.calls = launches}}});
  return timeouts.patience_for({{.stage = Stage::typed}}, items);
}

TEST_CASE("the patience for a command covers the program's time, its launches and its passes") {
  const Items one = metric_items({"a"});
  CHECK(patience_after_trace(100, 1, one) > 300);
  CHECK(patience_after_trace(1, 10000, one) > 10000 * 0.02);
  CHECK(patience_after_trace(1, 100, metric_items({"a", "b", "c"})) > patience_after_trace(1, 100, one));
  CHECK(patience_after_trace(1, 1, one) < 15);
}

TEST_CASE("a limit that the user chose is the only one") {
  const Timeouts timeouts(7, false);
  CHECK(timeouts.limit_for({{.stage = Stage::typed}}, std::nullopt) == 7);
  CHECK(timeouts.patience_for({{.stage = Stage::typed}}, {}) == 0);
}

}  // namespace
}  // namespace metric_bisect
