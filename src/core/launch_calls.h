// The driver calls that launch kernels. The runtime API and every framework end in one of these.
#pragma once

#include <cuda.h>
#include <cupti.h>

#include <string>
#include <vector>

namespace metric_bisect::core {

struct LaunchShape {
  std::string grid;
  std::string block;
  CUstream stream = nullptr;
};

std::vector<CUpti_CallbackId> launch_calls();
bool is_graph_launch(CUpti_CallbackId call);
LaunchShape shape_of(CUpti_CallbackId call, const void* parameters);

}  // namespace metric_bisect::core
