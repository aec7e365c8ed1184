// --replay rotate: the launches of a kernel and shape take the passes in turn, and their counters are
// averaged into one row.
#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "gpu/cupti/counter_sum.h"

namespace metric_bisect::gpu {

// One pass of one group of metrics.
struct Step {
  std::size_t group = 0;
  int pass = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const Step&) const = default;
};

class Rotation {
 public:
  // A configured host for each group. They outlive this.
  explicit Rotation(const std::vector<std::unique_ptr<Host>>& hosts);

  // The step for this launch. Changing step ends a batch, so it changes only for a kernel that lacks another.
  Step choose(const LaunchRecord& launch);
  // For a batch that ended anyway: the next pass costs nothing then.
  void move_on();

  void add(const LaunchRecord& launch, Step step, const Bytes& counter_data, std::size_t range);
  // The rows that changed since the last call, whole.
  std::vector<LaunchRecord> take_changed_rows();

 private:
  // The least and most instructions that a metric counted in a launch.
  struct Spread {
    double least = 0;
    double most = 0;
    std::size_t launches = 0;
  };

  struct Kernel {
    LaunchRecord row;
    std::vector<std::size_t> chosen;  // by step
    std::vector<std::size_t> recorded;
    std::vector<std::unique_ptr<CounterSum>> sums;               // by group
    std::map<std::pair<std::size_t, std::size_t>, Spread> work;  // by group and metric
    bool changed = false;
  };

  Kernel& kernel_of(const LaunchRecord& launch);
  LaunchRecord row_of(const Kernel& kernel) const;

  const std::vector<std::unique_ptr<Host>>& hosts_;
  std::vector<Step> steps_;
  std::size_t current_ = 0;
  std::map<std::tuple<std::string, std::string, std::string>, Kernel> kernels_;
};

}  // namespace metric_bisect::gpu
