// One process at a time may hold a GPU's counters, so the program's processes take turns. Each GPU has a
// lock file of its own, and so processes on different GPUs never wait for each other.
#pragma once

#include <memory>
#include <string>

#include "base/descriptor.h"

namespace metric_bisect::gpu {

class GpuTurn {
 public:
  struct Release {
    void operator()(GpuTurn* turn) const;
  };
  using Held = std::unique_ptr<GpuTurn, Release>;

  explicit GpuTurn(const std::string& path);

  // Null if it gave up, because the holder may be in a kernel that is waiting for this very process.
  Held take();
  // Whether the last holder ended without giving its turn back. It may still have the counters for a moment.
  bool was_abandoned() const { return was_abandoned_; }
  // Whether another process is waiting for its turn.
  bool is_wanted() const;
  // Tells the others that this process launches kernels that wait for peers.
  void announce_overlap();

 private:
  Descriptor file_;
  bool was_abandoned_ = false;
  bool gave_up_before_ = false;
};

}  // namespace metric_bisect::gpu
