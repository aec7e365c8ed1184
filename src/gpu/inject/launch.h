#pragma once

#include <cuda.h>

#include "gpu/protocol.h"
#include "model/launch_chooser.h"

namespace metric_bisect::gpu {

// A kernel launch as the program asked for it.
struct KernelLaunch {
  CUfunction function = nullptr;  // or a CUkernel, which the driver takes in its place
  Shape shape{};                  // with a block of zeros where the call does not say
  unsigned dynamic_shared_memory = 0;
  CUstream stream = nullptr;
  void** arguments = nullptr;  // a pointer to each, while the call lasts. Null where they come as one buffer
};

// Where a stream's work runs.
struct Place {
  // Whose counters count the work. For a green context, which is a part of a GPU, that is the primary one.
  CUcontext context = nullptr;
  CUdevice device = 0;
  CUstream stream = nullptr;
  double sm_share = 1;  // of the GPU's SMs
};

// A kernel, a whole graph or a wait that is about to go into a stream, and what was decided about it.
struct Launch {
  Place place;
  Choice choice = Choice::leave_alone;
  CUfunction function = nullptr;
  CUcontext counted_in = nullptr;  // where its kernels are of another context than its stream
  bool may_wait_for_host = false;  // by a host function, a semaphore or the like
  LaunchRecord record;             // filled in only for a launch that is to be profiled
};

}  // namespace metric_bisect::gpu
