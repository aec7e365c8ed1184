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
  // While it has a range profiler, CUPTI runs a kernel of its own before each launch that it measures.
  void leave_out_profilers_kernel() { has_profiler_ = true; }
  void set_devices(std::vector<DeviceLimits> devices) { devices_ = std::move(devices); }
  // Without its scope. Nothing for a record of another kind.
  std::optional<TraceRecord> read(const CUpti_Activity& activity);
  bool is_kernel(const TraceRecord& record) const { return kinds_.at(record.work) == WorkKind::kernel; }
  // The end of the list that the records point into, from where the last call stopped.
  std::vector<TracedWork> take_new_works() { return std::exchange(new_works_, {}); }

 private:
  using Variant = std::tuple<std::uint32_t, Shape, KernelNeeds>;  // the first is the device

  TraceRecord read_kernel(const CUpti_ActivityKernel9& kernel);
  template <class Transfer>
  TraceRecord read_transfer(const Transfer& transfer, WorkKind kind, const char* name);
  std::uint32_t add(TracedWork work);

  bool has_profiler_ = false;
  std::vector<DeviceLimits> devices_;
  std::map<std::string, std::map<Variant, std::uint32_t>, std::less<>> places_;  // by symbol
  std::vector<TracedWork> new_works_;
  std::vector<WorkKind> kinds_;  // of every work
};

}  // namespace metric_bisect::gpu
