// --replay rotate: the launches of a kernel and shape take the passes in turn, and their counters are
// averaged into one row.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "gpu/cupti/host.h"

namespace metric_bisect::gpu {

// The mean of some launches' counters.
class Mean {
 public:
  virtual ~Mean() = default;
  virtual void add(const Bytes& counter_data, std::size_t range) = 0;
  virtual Values values() const = 0;
};

// Metrics that are configured together.
struct MetricGroup {
  std::vector<std::string> metrics;
  int passes = 1;
  std::function<std::unique_ptr<Mean>(const Bytes& any_counter_data)> new_mean;
};

// One pass of one group of metrics.
struct Step {
  std::size_t group = 0;
  int pass = 0;
  bool operator==(const Step&) const = default;
};

class Rotation {
 public:
  explicit Rotation(std::vector<MetricGroup> groups);

  // The step for this launch. Changing step ends a batch, so it changes for a kernel that lacks another, and
  // otherwise ever more rarely.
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
    std::vector<std::unique_ptr<Mean>> means;                    // by group
    std::map<std::pair<std::size_t, std::size_t>, Spread> work;  // by group and metric
    bool changed = false;
  };

  Kernel& kernel_of(const LaunchRecord& launch);
  LaunchRecord row_of(const Kernel& kernel) const;

  std::vector<MetricGroup> groups_;
  std::vector<Step> steps_;
  std::size_t current_ = 0;
  std::size_t turn_ = 0;  // the step whose turn it was last
  std::uint64_t launches_ = 0;
  std::uint64_t launches_in_turn_ = 0;
  std::map<std::tuple<std::string, std::string, std::string>, Kernel> kernels_;
};

}  // namespace metric_bisect::gpu
