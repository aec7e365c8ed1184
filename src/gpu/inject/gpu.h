// All that the recorder needs from outside, so that a test can pass a fake.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "gpu/cupti/session.h"
#include "gpu/inject/launch.h"
#include "gpu/inject/rotation.h"

namespace metric_bisect::gpu {

// What a session is opened for. A launch that needs anything else opens another.
struct Purpose {
  CUcontext context = nullptr;
  std::size_t group = 0;
  Ranges ranges = Ranges::kernel;
  bool operator==(const Purpose&) const = default;
};

class Gpu {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~Gpu() = default;

  // None if this is not the chip that the metrics were chosen for.
  virtual std::vector<MetricGroup> configure() = 0;
  // A context may not be synchronised while any stream is being captured into a graph.
  virtual bool is_capturing() const = 0;
  // Waits for the work that is not recorded, and is false if it gave up.
  virtual bool wait_for_other_work(const Place& place) = 0;
  // The same for a launch that has just been made.
  virtual bool wait_for(const Launch& launch) = 0;
  virtual bool other_work_has_ended() = 0;
  // Lets the driver run any kernel of its own that must come before the launch, and waits for the context.
  virtual void prepare(const Launch& launch) = 0;

  // Null if another process keeps the counters. The session has them until it is destroyed.
  virtual std::unique_ptr<Session> open(const Purpose& purpose, std::size_t most_launches) = 0;
  virtual bool is_wanted_by_another_process() const = 0;
  // Tells the other processes that this one launches kernels that wait for peers.
  virtual void announce_overlap() = 0;

  virtual void send(const ProcessReply& reply) = 0;
  // Returns the file's path.
  virtual std::string save(const Bytes& counter_data) = 0;
  virtual Clock::time_point now() const = 0;
};

}  // namespace metric_bisect::gpu
