#include "model/launch_chooser.h"

#include <algorithm>

namespace metric_bisect {
namespace {

// Programs put a step's number in a range's name, and the list is only for suggesting a spelling.
constexpr std::size_t kMostRangeNames = 200;

}  // namespace

LaunchChooser::LaunchChooser(Selection selection, Overlap overlap)
    : selection_(std::move(selection)),
      overlap_(overlap),
      wanted_(selection_.kernel),
      unwanted_(selection_.skip_kernel),
      nvtx_filters_(selection_.nvtx_include.begin(), selection_.nvtx_include.end()) {}

LaunchChooser::Kernel& LaunchChooser::kernel_named(const std::string& name) {
  const auto [entry, is_new] = kernels_.try_emplace(name);
  Kernel& kernel = entry->second;
  if (is_new) {
    kernel.name.skipped = !selection_.skip_kernel.empty() && unwanted_.is_found_in(name);
    kernel.name.wanted = wanted_.is_found_in(name) && !kernel.name.skipped;
    // A user who names such a kernel in --kernel wants it all the same.
    const bool asked_for = kernel.name.wanted && NamePattern("nccl|nvshmem").is_found_in(selection_.kernel);
    kernel.name.must_overlap = overlapping_.is_found_in(name) && !asked_for;
  }
  return kernel;
}

LaunchChooser::NameVerdict LaunchChooser::judge_names(const LaunchFacts& launch) {
  NameVerdict verdict = kernel_named(launch.kernel).name;
  if (launch.members == nullptr) return verdict;
  // The graph's own name is made from its first kernel's, so only the kernels can speak against it.
  if (!launch.members->empty()) verdict = {.wanted = verdict.wanted && !selection_.kernel.empty()};
  for (const auto& member : *launch.members) {
    const NameVerdict& own = kernel_named(member).name;
    verdict.wanted = verdict.wanted || own.wanted;
    verdict.skipped = verdict.skipped || own.skipped;
    verdict.must_overlap = verdict.must_overlap || own.must_overlap;
    verdict.hides_wanted_kernels = verdict.hides_wanted_kernels || (own.wanted && !own.must_overlap);
  }
  return verdict;
}

bool LaunchChooser::may_wait(const std::string& kernel) {
  const NameVerdict& name = kernel_named(kernel).name;
  return name.skipped || name.must_overlap;
}

bool LaunchChooser::in_wanted_range(const OpenRanges& ranges) const {
  return nvtx_filters_.empty() ||
         std::any_of(nvtx_filters_.begin(), nvtx_filters_.end(),
                     [&](const NvtxFilter& filter) { return filter.matches(ranges); });
}

void LaunchChooser::note_ranges(const OpenRanges& ranges) {
  if (!ranges.beside.empty() && !in_wanted_range(ranges) && in_wanted_range({.pushed = ranges.beside}))
    ++launch_counts_.missed_beside_ranges;
  for (const NvtxRange& range : ranges.beside) {
    const std::string expression = nvtx_expression(range, true);
    if (launch_counts_.launches_beside_ranges.size() < kMostRangeNames ||
        launch_counts_.launches_beside_ranges.contains(expression))
      ++launch_counts_.launches_beside_ranges[expression];
  }
  if (launch_counts_.nvtx_ranges.size() >= kMostRangeNames) return;
  for (const NvtxRange& range : ranges.pushed)
    launch_counts_.nvtx_ranges.insert(nvtx_expression(range, true));
  for (const NvtxRange& range : ranges.started)
    launch_counts_.nvtx_ranges.insert(nvtx_expression(range, false));
}

LaunchChooser::Decision LaunchChooser::choose(const LaunchFacts& launch) {
  ++launch_counts_.launches;
  const std::uint64_t before = beyond_samples_;
  const Choice choice = judge(launch);
  return {choice, launch_counts_.launches, beyond_samples_ > before};
}

Choice LaunchChooser::judge(const LaunchFacts& launch) {
  note_ranges(launch.ranges);
  const NameVerdict name = judge_names(launch);
  const bool passes_filters = !is_finished() && name.wanted && is_in_scope(launch.ranges, started_);
  if (name.must_overlap && overlap_ == Overlap::must_be_kept) {
    if (passes_filters)
      leave_out(name.hides_wanted_kernels ? LeftOut::graph_must_overlap : LeftOut::must_overlap);
    return Choice::must_overlap;
  }

  Kernel& kernel = kernel_named(launch.kernel);
  Choice unwanted = kernel.chosen.empty() ? Choice::leave_alone : Choice::indifferent;
  if (name.skipped) unwanted = Choice::skipped;
  if (!passes_filters) return unwanted;
  if (launch.members != nullptr && selection_.has_counts()) ++launch_counts_.counted_graphs;
  // A trace does not count what the counters leave out, so that both choose the same launches.
  const bool is_counted = !name.must_overlap;
  if (skipped_ < selection_.launch_skip) {
    if (is_counted) ++skipped_;
    return unwanted;
  }
  Sample& sample = kernel.chosen[{launch.device, launch.shape}];
  if (selection_.per_kernel && sample.launches >= *selection_.per_kernel) {
    ++launch_counts_.unsampled[sample.first];
    ++beyond_samples_;
    return unwanted;
  }
  if (sample.launches++ == 0) {
    sample.first = launch_counts_.launches;
    ++launch_counts_.shapes;
  }
  if (is_counted) ++launch_counts_.chosen;
  return Choice::profile;
}

void LaunchChooser::set_started(bool started) {
  if (started) ++launch_counts_.profiler_starts;
  started_ = started;
}

bool LaunchChooser::is_finished() const {
  return selection_.launch_count &&
         launch_counts_.chosen >= static_cast<std::uint64_t>(*selection_.launch_count);
}

}  // namespace metric_bisect
