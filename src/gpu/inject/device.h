// Lets the program's threads share one GPU's recorder. A launch that is recorded keeps the recorder, and so
// the GPU, from the entry of its call to the exit. All other work passes through the recorder on its way in,
// and then goes side by side.
#pragma once

#include <atomic>
#include <cstdint>

#include "gpu/inject/pending_work.h"
#include "gpu/inject/recorder.h"

namespace metric_bisect::gpu {

class Device {
 public:
  // What lasts from before a launch call to after it.
  struct Ticket {
    Launch launch;
    Guarded<Recorder>::Access recorder;  // of a launch that is recorded
    PendingWork::Call call;              // of one that is not
  };

  Device(const WorkerRequest& request, CUdevice device, Tally& tally, const std::atomic<int>& captures);

  Ticket begin(Launch launch);
  void end(Ticket ticket, bool launched);
  // For a copy or a memset, which may go in during a batch, but not during a recorded launch.
  PendingWork::Call begin_transfer(CUcontext context);

  Guarded<Recorder>& recorder() { return recorder_; }
  PendingWork& pending() { return pending_; }

 private:
  PendingWork pending_;
  Guarded<Recorder> recorder_;
};

}  // namespace metric_bisect::gpu
