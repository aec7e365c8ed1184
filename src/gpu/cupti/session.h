// A session holds a GPU's counters, from its construction to its destruction. It records launches in batches,
// because opening one takes about 500 ms and ending a batch 25 ms, where recording a launch takes 1 ms.
#pragma once

#include <cuda.h>

#include <memory>

#include "gpu/cupti/host.h"

namespace metric_bisect::gpu {

// Every call needs the session's context to be current.
class Session {
 public:
  virtual ~Session() = default;

  // The most launches in a batch.
  virtual std::size_t capacity() const = 0;
  // Begins a batch on an idle GPU. From now until stop(), every launch in the context is recorded.
  virtual void start(int pass) = 0;
  virtual void before_launch() = 0;
  virtual void after_launch() = 0;
  // Ends the batch on an idle GPU, and returns how many ranges it holds: one for each launch that ran.
  virtual std::size_t stop() = 0;

  // These read the batch that was last stopped. A range whose samples were lost has no values at all.
  virtual Values values(std::size_t range) = 0;
  virtual const Bytes& counter_data() const = 0;
};

enum class Ranges {
  kernel,           // CUPTI opens one round each kernel, for one pass
  replayed_kernel,  // and repeats the kernel for every pass
  launch_call,      // the session opens one round each launch call, which adds the call's own time
};

// The host is configured, and outlives the session.
std::unique_ptr<Session> open_range_session(Host& host, CUcontext context, Ranges ranges,
                                            std::size_t most_launches);
std::unique_ptr<Session> open_sampling_session(const WorkerRequest& request, CUdevice device);

}  // namespace metric_bisect::gpu
