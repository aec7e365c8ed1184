#pragma once

#include <cuda.h>

#include "gpu/cupti/host.h"
#include "gpu/protocol.h"

namespace metric_bisect::gpu {

// Makes a device's primary context current.
class PrimaryContext {
 public:
  explicit PrimaryContext(int device = 0);
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext();

  CUcontext get() const { return context_; }

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

// Makes a context current on this thread while it lives.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();
};

void initialize_profiler();
std::string chip_of(CUdevice device);
// The same in every process, whichever devices each one sees.
std::string uuid_of(CUdevice device);
// Every visible device, with CUPTI's reason for any that it refuses, and the availability image that is asked
// for.
void survey_devices(const WorkerRequest& request, WorkerReply& reply);

}  // namespace metric_bisect::gpu
