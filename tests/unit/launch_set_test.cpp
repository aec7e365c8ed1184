#include "model/launch_set.h"

#include <doctest/doctest.h>

namespace metric_bisect {
namespace {

// Each text is one process, and each of its letters is a launch of the kernel of that name.
LaunchList list_of(const Strings& processes) {
  LaunchList list{.works = {{.name = "a"}, {.name = "b"}, {.name = "x"}}, .scopes = {{}}, .is_whole = true};
  for (std::uint32_t process = 0; process < processes.size(); ++process) {
    for (const char kernel : processes[process])
      list.launches.push_back({process, static_cast<std::uint32_t>(std::string_view("abx").find(kernel))});
  }
  return list;
}

TEST_CASE("each process counts its own launches, after the filters") {
  const LaunchList list = list_of({"abab", "bbaa"});
  const LaunchFilter filter{.passes_work = [](const TracedWork& work) { return work.name == "a"; },
                            .counting = {.skip = 1, .count = 1}};
  CHECK(select_launches(list, filter) == LaunchSet{2, 7});
  CHECK(select_launches(list, Selection{.kernel = "a", .launch_skip = 1, .launch_count = 1}) ==
        LaunchSet{2, 7});
}

TEST_CASE("one ncu counts the launches of all its processes together") {
  CHECK(select_launches(list_of({"ab", "ab"}),
                        LaunchFilter{.counting = {.skip = 1, .count = 2, .is_shared = true}}) ==
        LaunchSet{1, 2});
}

TEST_CASE("a list that was cut short settles only a count that it reaches") {
  LaunchList list = list_of({"aab"});
  list.is_whole = false;
  CHECK(select_launches(list, Selection{.launch_count = 2}) == LaunchSet{0, 1});
  CHECK_FALSE(select_launches(list, Selection{.launch_count = 4}));
  CHECK_FALSE(select_launches(list, Selection{}));
}

TEST_CASE("with a kernel left out, other counts choose the same launches") {
  const LaunchList list = list_of({"xxaxbab"});
  const LaunchCounting counting = counting_that_covers(list, {2, 4, 5, 6}, {4, 5}, false);
  CHECK(std::pair(counting.skip, counting.count) ==
        std::pair<std::int64_t, std::optional<std::int64_t>>(1, 2));
}

}  // namespace
}  // namespace metric_bisect
