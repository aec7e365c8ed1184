#include "gpu/inject/call_scopes.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace metric_bisect::gpu {

TEST_CASE("each call keeps its scope, in whatever order threads note them") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::uint32_t> calls(30);
    std::iota(calls.begin(), calls.end(), 1);
    std::shuffle(calls.begin(), calls.end(), random);
    CallScopes scopes;
    std::map<std::uint32_t, std::string> ranges;
    for (const std::uint32_t call : calls) {
      ranges[call] = std::string(random() % 3, 'r');
      scopes.note(call, scopes.place_of({{.pushed = {{"", ranges[call]}}}}));
    }
    const std::vector<TracedScope> known = scopes.take_new_scopes();
    for (const auto& [call, range] : ranges)
      REQUIRE(describe(known.at(scopes.scope_of(call)).ranges) == range);
  }
}

}  // namespace metric_bisect::gpu
