// Applies a Selection to one process's launches, in the order that they are made.
#pragma once

#include <re2/re2.h>

#include <array>
#include <map>
#include <string>
#include <unordered_map>

#include "model/launches.h"
#include "model/nvtx_filter.h"
#include "model/selection.h"

namespace metric_bisect {

// The kernels of NCCL and NVSHMEM wait for peers, and so hang when each must finish alone.
constexpr const char* kOverlappingKernels = R"(^(?:void )?(?:\w+::)*(?:nccl|nvshmem)|_on_stream_kernel)";

// The grid's three sizes, and then the block's.
using Shape = std::array<unsigned, 6>;

enum class Choice {
  profile,
  // Not wanted, but its kernel has been profiled before, so it does no harm to measure it and drop the
  // values.
  indifferent,
  leave_alone,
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
  explicit LaunchChooser(Selection selection);

  Choice choose(const LaunchFacts& launch);
  // For cudaProfilerStart and cudaProfilerStop.
  void set_started(bool started);
  // True once no later launch can be chosen.
  bool is_finished() const;

  Census& census() { return census_; }

 private:
  struct NameVerdict {
    bool wanted = false;
    bool skipped = false;
    bool must_overlap = false;
  };

  struct Kernel {
    NameVerdict name;
    std::map<std::pair<int, Shape>, std::int64_t> chosen;  // by device and shape
  };

  Kernel& kernel_named(const std::string& name);
  NameVerdict judge_names(const LaunchFacts& launch);
  bool in_wanted_range(const OpenRanges& ranges) const;
  void note_ranges(const OpenRanges& ranges);

  Selection selection_;
  RE2 wanted_;
  RE2 unwanted_;
  RE2 overlapping_{kOverlappingKernels};
  std::vector<NvtxFilter> nvtx_filters_;
  std::unordered_map<std::string, Kernel> kernels_;
  bool started_;
  std::int64_t skipped_ = 0;
  Census census_;
};

}  // namespace metric_bisect
