#pragma once

#include <cuda.h>

#include "core/host.h"
#include "model/worker_messages.h"

namespace metric_bisect::core {

// Makes the first visible device's primary context current. The driver chooses a GPU by hiding the others.
class PrimaryContext {
 public:
  PrimaryContext();
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext();

  CUcontext get() const { return context_; }

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

void initialize_profiler();
// Every visible device, with CUPTI's reason for any that it refuses.
void survey_devices(bool sampling, WorkerReply& reply);
Bytes read_availability(bool sampling);

}  // namespace metric_bisect::core
