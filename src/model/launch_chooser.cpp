#include "model/launch_chooser.h"

#include <algorithm>

namespace metric_bisect {
namespace {

// Programs put a step's number in a range's name, and the list is only for suggesting a spelling.
constexpr std::size_t kMostRangeNames = 200;

}  // namespace

LaunchChooser::LaunchChooser(Selection selection)
    : selection_(std::move(selection)),
      wanted_(selection_.kernel),
      unwanted_(selection_.skip_kernel),
      nvtx_filters_(selection_.nvtx_include.begin(), selection_.nvtx_include.end()),
      started_(selection_.profile_from_start) {}

LaunchChooser::Kernel& LaunchChooser::kernel_named(const std::string& name) {
  const auto [entry, is_new] = kernels_.try_emplace(name);
  Kernel& kernel = entry->second;
  if (is_new) {
    kernel.name.wanted = RE2::PartialMatch(name, wanted_);
    kernel.name.skipped = !selection_.skip_kernel.empty() && RE2::PartialMatch(name, unwanted_);
    // A user who names such a kernel in --kernel wants it all the same.
    const bool asked_for = kernel.name.wanted && RE2::PartialMatch(selection_.kernel, "nccl|nvshmem");
    kernel.name.must_overlap = RE2::PartialMatch(name, overlapping_) && !asked_for;
  }
  return kernel;
}

LaunchChooser::NameVerdict LaunchChooser::judge_names(const LaunchFacts& launch) {
  NameVerdict verdict = kernel_named(launch.kernel).name;
  if (launch.members == nullptr) return verdict;
  for (const auto& member : *launch.members) {
    const NameVerdict& own = kernel_named(member).name;
    verdict.wanted = verdict.wanted || own.wanted;
    verdict.skipped = verdict.skipped || own.skipped;
    verdict.must_overlap = verdict.must_overlap || own.must_overlap;
  }
  return verdict;
}

bool LaunchChooser::in_wanted_range(const OpenRanges& ranges) const {
  return nvtx_filters_.empty() ||
         std::any_of(nvtx_filters_.begin(), nvtx_filters_.end(),
                     [&](const NvtxFilter& filter) { return filter.matches(ranges); });
}

void LaunchChooser::note_ranges(const OpenRanges& ranges) {
  if (census_.nvtx_ranges.size() >= kMostRangeNames) return;
  for (const NvtxRange& range : ranges.pushed) census_.nvtx_ranges.insert(nvtx_expression(range, true));
  for (const NvtxRange& range : ranges.started) census_.nvtx_ranges.insert(nvtx_expression(range, false));
}

Choice LaunchChooser::choose(const LaunchFacts& launch) {
  ++census_.launches;
  note_ranges(launch.ranges);
  const NameVerdict name = judge_names(launch);
  const bool passes_filters =
      !is_finished() && started_ && name.wanted && !name.skipped && in_wanted_range(launch.ranges);
  if (name.must_overlap) {
    if (passes_filters) ++census_.left_out[LeftOut::must_overlap];
    return Choice::must_overlap;
  }

  Kernel& kernel = kernel_named(launch.kernel);
  const Choice unwanted = kernel.chosen.empty() ? Choice::leave_alone : Choice::indifferent;
  if (!passes_filters) return unwanted;
  if (skipped_ < selection_.launch_skip) {
    ++skipped_;
    return unwanted;
  }
  std::int64_t& chosen = kernel.chosen[{launch.device, launch.shape}];
  if (selection_.per_kernel && chosen >= *selection_.per_kernel) return unwanted;
  if (chosen++ == 0) ++census_.shapes;
  ++census_.chosen;
  return Choice::profile;
}

void LaunchChooser::set_started(bool started) {
  if (started) ++census_.profiler_starts;
  // ncu heeds cudaProfilerStop even where it profiles from the start.
  started_ = started;
}

bool LaunchChooser::is_finished() const {
  return selection_.launch_count && census_.chosen >= static_cast<std::uint64_t>(*selection_.launch_count);
}

}  // namespace metric_bisect
