// Turns CUPTI's activity records into a trace's own.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "gpu/inject/occupancy.h"
#include "model/traced_work.h"

namespace metric_bisect::gpu {

// One thread at a time may use it.
class ActivityReader {
 public:
  void set_devices(std::vector<DeviceLimits> devices) { devices_ = std::move(devices); }
  // Without its scope. Nothing for a record of another kind.
  std::optional<TraceRecord> read(const CUpti_Activity& activity);
  // The end of the list that the records point into, from where the last call stopped.
  std::vector<TracedWork> take_new_works() { return std::exchange(new_works_, {}); }

 private:
  using Variant = std::tuple<std::uint32_t, Shape, KernelNeeds>;  // the first is the device

  TraceRecord read_kernel(const CUpti_ActivityKernel9& kernel);
  template <class Transfer>
  TraceRecord read_transfer(const Transfer& transfer, WorkKind kind, const char* name);
  std::uint32_t add(TracedWork work);

  std::vector<DeviceLimits> devices_;
  std::map<std::string, std::map<Variant, std::uint32_t>, std::less<>> places_;  // by symbol
  std::vector<TracedWork> new_works_;
  std::uint32_t works_ = 0;
};

}  // namespace metric_bisect::gpu
