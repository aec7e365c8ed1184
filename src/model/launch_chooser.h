// Applies a Selection to one process's launches, in the order that they are made.
#pragma once

#include <array>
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

// The grid's three sizes, and then the block's.
using Shape = std::array<unsigned, 6>;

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
    std::uint64_t number;  // among all of the process's launches, from 1
  };

  explicit LaunchChooser(Selection selection);

  Decision choose(const LaunchFacts& launch);
  // Whether the kernel is known, or said by --skip-kernel, to be one that may wait for another.
  bool may_wait(const std::string& kernel);
  // For cudaProfilerStart and cudaProfilerStop.
  void set_started(bool started);
  // True once no later launch can be chosen.
  bool is_finished() const;

  void leave_out(LeftOut reason) { ++census_.left_out[reason]; }
  Census& census() { return census_; }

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
  NamePattern wanted_;
  NamePattern unwanted_;
  NamePattern overlapping_{kOverlappingKernels};
  std::vector<NvtxFilter> nvtx_filters_;
  std::unordered_map<std::string, Kernel> kernels_;
  bool started_;
  std::int64_t skipped_ = 0;
  Census census_;
};

}  // namespace metric_bisect
