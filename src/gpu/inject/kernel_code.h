// What a kernel's compiled code says, and neither the driver nor an activity record does.
#pragma once

#include <string_view>

namespace metric_bisect::gpu {

struct KernelCode {
  int barriers = 1;
  bool launches_kernels = false;  // directly or by a graph
};

// For each module that the driver loads. Threads may call both.
void read_module(std::string_view cubin);
// By its symbol. A kernel whose module was not seen gets the usual values.
KernelCode code_of(std::string_view symbol);

}  // namespace metric_bisect::gpu
