// Applies a Selection to one process's launches, in the order that they are made.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/launches.h"
#include "model/name_pattern.h"
#include "model/nvtx_filter.h"
#include "model/selection.h"

namespace metric_bisect {

// Whether NCCL's kernels and their like have to be left out. A trace does not hold them up.
enum class Overlap { must_be_kept, is_harmless };

// The later a value stands, the more likely it is that the kernel waits for something.
enum class Choice {
  profile,
  // Not wanted, but its kernel has been profiled before, so it does no harm to measure it and drop the
  // values.
  indifferent,
  leave_alone,
  skipped,  // by its name
  must_overlap,
};

struct LaunchFacts {
  const std::string& kernel;
  int device;
  const Shape& shape;
  const OpenRanges& ranges;
  // For a graph that is measured whole: the kernels in it, which the filters on names go by too.
  const std::vector<std::string>* members = nullptr;
};

class LaunchChooser {
 public:
  struct Decision {
    Choice choice;
    std::uint64_t number;           // among all of the process's launches, from 1
    bool is_beyond_sample = false;  // only --per-kernel has passed it over
  };

  explicit LaunchChooser(Selection selection, Overlap overlap = Overlap::must_be_kept);

  Decision choose(const LaunchFacts& launch);
  // Whether the kernel is known, or said by --skip-kernel, to be one that may wait for another.
  bool may_wait(const std::string& kernel);
  // For cudaProfilerStart and cudaProfilerStop.
  void set_started(bool started);
  // Whether those calls and --nvtx-include let a launch through.
  bool is_in_scope(const OpenRanges& ranges, bool is_started) const {
    return (is_started || selection_.profile_from_start) && in_wanted_range(ranges);
  }
  // Whether --launch-skip has been passed, and --launch-count not yet reached.
  bool is_within_counts() const { return skipped_ == selection_.launch_skip && !is_finished(); }
  // True once no later launch can be chosen.
  bool is_finished() const;

  void leave_out(LeftOut reason) { ++launch_counts_.left_out[reason]; }
  LaunchCounts& launch_counts() { return launch_counts_; }

 private:
  struct NameVerdict {
    bool wanted = false;
    bool skipped = false;
    bool must_overlap = false;
    bool hides_wanted_kernels = false;  // of a graph that must overlap
  };
  struct Sample {
    std::int64_t launches = 0;
    std::uint64_t first = 0;  // its number
  };

  struct Kernel {
    NameVerdict name;
    std::map<std::pair<int, Shape>, Sample> chosen;  // by device and shape
  };

  Choice judge(const LaunchFacts& launch);
  Kernel& kernel_named(const std::string& name);
  NameVerdict judge_names(const LaunchFacts& launch);
  bool in_wanted_range(const OpenRanges& ranges) const;
  void note_ranges(const OpenRanges& ranges);

  Selection selection_;
  Overlap overlap_;
  NamePattern wanted_;
  NamePattern unwanted_;
  NamePattern overlapping_{kOverlappingKernels};
  std::vector<NvtxFilter> nvtx_filters_;
  std::unordered_map<std::string, Kernel> kernels_;
  bool started_ = false;
  std::int64_t skipped_ = 0;
  std::uint64_t beyond_samples_ = 0;
  LaunchCounts launch_counts_;
};

}  // namespace metric_bisect
