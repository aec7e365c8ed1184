// A batch's counter data, kept from the run that made one pass until the other passes have run. Compression
// takes a launch of ten metrics from 64 KB to under 2 KB.
#pragma once

#include <string>

#include "gpu/cupti/host.h"

namespace metric_bisect::gpu {

std::string pack_counter_data(const Bytes& counter_data);
// Answers Operation::combine: the values of each launch, from all of its passes together.
std::vector<LaunchRecord> combine_passes(const WorkerRequest& request);

}  // namespace metric_bisect::gpu
