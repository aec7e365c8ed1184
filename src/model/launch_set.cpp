#include "model/launch_set.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "model/kernel_name.h"
#include "model/launch_chooser.h"

namespace metric_bisect {
namespace {

// A program that was ended may have launched more, so only a count that every process reached is sure.
std::optional<LaunchSet> if_settled(const LaunchList& list, LaunchSet set, std::optional<std::int64_t> count,
                                    bool is_shared) {
  const std::int64_t processes = list.launches.empty() || is_shared ? 1 : list.launches.back().process + 1;
  const bool is_settled = list.is_whole || (count && std::ssize(set) == *count * processes);
  return is_settled ? std::optional(std::move(set)) : std::nullopt;
}

}  // namespace

std::optional<LaunchSet> select_launches(const LaunchList& list, const LaunchFilter& filter) {
  std::vector<bool> works;
  std::vector<bool> scopes;
  std::transform(list.works.begin(), list.works.end(), std::back_inserter(works), filter.passes_work);
  std::transform(list.scopes.begin(), list.scopes.end(), std::back_inserter(scopes), filter.passes_scope);

  // Each process has its own list of works.
  std::map<std::pair<std::string_view, Shape>, std::int64_t> places;
  std::vector<std::int64_t> first_alike;
  for (const TracedWork& work : list.works)
    first_alike.push_back(places.try_emplace({work.name, work.shape}, std::ssize(places)).first->second);

  const LaunchCounting& counting = filter.counting;
  std::map<std::uint32_t, std::int64_t> made;  // by process
  std::map<std::pair<std::uint32_t, std::int64_t>, std::int64_t> passed;
  LaunchSet set;
  for (std::uint32_t place = 0; place < list.launches.size(); ++place) {
    const LaunchList::Launch& launch = list.launches[place];
    const std::uint32_t process = counting.is_shared ? 0 : launch.process;
    if (++made[process] <= counting.skip_before_filters || !works[launch.work] || !scopes[launch.scope])
      continue;
    std::int64_t counter = 0;
    if (counting.scope == LaunchCounting::Scope::device) counter = list.works[launch.work].device;
    if (counting.scope == LaunchCounting::Scope::kernel_and_shape) counter = first_alike[launch.work];
    const std::int64_t number = ++passed[{process, counter}] - counting.skip;
    if (number > 0 && number <= counting.count.value_or(number)) set.push_back(place);
  }
  return if_settled(list, std::move(set),
                    counting.scope == LaunchCounting::Scope::process ? counting.count : std::nullopt,
                    counting.is_shared);
}

std::optional<LaunchSet> select_launches(const LaunchList& list, const Selection& selection) {
  std::map<std::uint32_t, LaunchChooser> choosers;  // by process
  LaunchSet set;
  for (std::uint32_t place = 0; place < list.launches.size(); ++place) {
    const LaunchList::Launch& launch = list.launches[place];
    const TracedWork& work = list.works[launch.work];
    const TracedScope& scope = list.scopes[launch.scope];
    LaunchChooser& chooser =
        choosers.try_emplace(launch.process, selection, Overlap::is_harmless).first->second;
    chooser.set_started(scope.last_call == ProfilerCall::start);
    if (chooser.choose({work.name, work.device, work.shape, scope.ranges}).choice == Choice::profile)
      set.push_back(place);
  }
  return if_settled(list, std::move(set), selection.launch_count, false);
}

LaunchSet in_both(const LaunchSet& a, const LaunchSet& b) {
  LaunchSet set;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(set));
  return set;
}

LaunchSet without(const LaunchSet& set, const LaunchSet& unwanted) {
  LaunchSet rest;
  std::set_difference(set.begin(), set.end(), unwanted.begin(), unwanted.end(), std::back_inserter(rest));
  return rest;
}

LaunchTally tally_of(const LaunchList& list, const LaunchSet& set) {
  std::map<std::uint32_t, std::uint64_t> by_work;
  for (const std::uint32_t place : set) ++by_work[list.launches[place].work];
  LaunchTally tally;
  for (const auto& [work, count] : by_work) tally[function_name(list.works[work].name)] += count;
  return tally;
}

LaunchTally tally_of(const std::vector<KernelSummary>& kernels) {
  LaunchTally tally;
  for (const KernelSummary& kernel : kernels) {
    // A name in brackets is that of a copy, or of a graph that was measured whole.
    if (kernel.calls > 0 && !kernel.name.starts_with('[')) tally[function_name(kernel.name)] += kernel.calls;
  }
  return tally;
}

LaunchTally excess_of(const LaunchTally& tally, const LaunchTally& other) {
  LaunchTally excess;
  for (const auto& [kernel, count] : tally) {
    const std::uint64_t others = other.contains(kernel) ? other.at(kernel) : 0;
    if (count > others) excess[kernel] = count - others;
  }
  return excess;
}

std::uint64_t total_of(const LaunchTally& tally) {
  std::uint64_t total = 0;
  for (const auto& [kernel, count] : tally) total += count;
  return total;
}

Strings kernels_in(const LaunchTally& tally) {
  Strings kernels;
  for (const auto& [kernel, count] : tally) kernels.push_back(kernel);
  return kernels;
}

std::size_t highest_count(const LaunchList& list, const LaunchSet& set, bool is_shared) {
  std::map<std::uint32_t, std::size_t> counts;
  std::size_t most = 0;
  for (const std::uint32_t place : set)
    most = std::max(most, ++counts[is_shared ? 0 : list.launches[place].process]);
  return most;
}

LaunchCounting counting_that_covers(const LaunchList& list, const LaunchSet& counted, const LaunchSet& wanted,
                                    bool is_shared) {
  std::map<std::uint32_t, std::int64_t> passed;  // by process
  std::optional<std::int64_t> first;
  std::int64_t end = 0;
  for (const std::uint32_t place : counted) {
    const std::int64_t before = passed[is_shared ? 0 : list.launches[place].process]++;
    if (!std::binary_search(wanted.begin(), wanted.end(), place)) continue;
    first = std::min(first.value_or(before), before);
    end = std::max(end, before + 1);
  }
  return {.skip = first.value_or(0), .count = end - first.value_or(0)};
}

}  // namespace metric_bisect
