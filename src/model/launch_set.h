// Every kernel launch that a trace saw, and sets of them. What a command asks for, what a changed command
// gets and what it loses are all such sets.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/selection.h"
#include "model/traced_work.h"

namespace metric_bisect {

struct LaunchList {
  struct Launch {
    std::uint32_t process = 0;
    std::uint32_t work = 0;   // a place in `works`
    std::uint32_t scope = 0;  // a place in `scopes`
    bool is_in_graph = false;
  };

  std::vector<TracedWork> works;
  std::vector<TracedScope> scopes;
  std::vector<Launch> launches;  // process by process, each in the order of its calls
  bool is_whole = false;         // otherwise the program was ended, and these are its first launches
};

// Places in LaunchList::launches, in rising order.
using LaunchSet = std::vector<std::uint32_t>;

// How many launches each kernel has, by its function name. A profiler's rows say no more than this of which
// launches they are.
using LaunchTally = std::map<std::string, std::uint64_t>;

// How a profiler counts the launches that pass its filters.
struct LaunchCounting {
  enum class Scope { process, device, kernel_and_shape };

  std::int64_t skip_before_filters = 0;
  std::int64_t skip = 0;
  std::optional<std::int64_t> count;
  Scope scope = Scope::process;
  bool is_shared = false;  // by all the processes, as under one ncu. Otherwise each counts for itself.
};

struct LaunchFilter {
  std::function<bool(const TracedWork&)> passes_work = [](const TracedWork&) { return true; };
  std::function<bool(const TracedScope&)> passes_scope = [](const TracedScope&) { return true; };
  LaunchCounting counting;
};

// Each gives nothing if the list ends before the choice does.
std::optional<LaunchSet> select_launches(const LaunchList& list, const LaunchFilter& filter);
std::optional<LaunchSet> select_launches(const LaunchList& list, const Selection& selection);

LaunchSet in_both(const LaunchSet& a, const LaunchSet& b);
LaunchSet without(const LaunchSet& set, const LaunchSet& unwanted);

LaunchTally tally_of(const LaunchList& list, const LaunchSet& set);
LaunchTally tally_of(const std::vector<KernelSummary>& kernels);
// The launches that the first tally has more of than the second.
LaunchTally excess_of(const LaunchTally& tally, const LaunchTally& other);
std::uint64_t total_of(const LaunchTally& tally);
Strings kernels_in(const LaunchTally& tally);

// The most launches that any one count reaches over the set. `is_shared` is as in LaunchCounting.
std::size_t highest_count(const LaunchList& list, const LaunchSet& set, bool is_shared);

// The skip and the count that choose all of `wanted`, and as few others as they can, where a profiler counts
// the launches of `counted`.
LaunchCounting counting_that_covers(const LaunchList& list, const LaunchSet& counted, const LaunchSet& wanted,
                                    bool is_shared);

}  // namespace metric_bisect
