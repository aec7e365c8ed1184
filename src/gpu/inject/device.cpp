#include "gpu/inject/device.h"

#include "gpu/inject/cuda_gpu.h"

namespace metric_bisect::gpu {

Device::Device(const WorkerRequest& request, CUdevice device, Tally& tally, const std::atomic<int>& captures)
    : recorder_(request, open_cuda_gpu(request, device, pending_, captures), tally) {}

Device::Ticket Device::begin(Launch launch) {
  auto recorder = recorder_.lock();
  if (!recorder->begin(launch)) return {.launch = std::move(launch), .call = PendingWork::Call(pending_)};
  return {.launch = std::move(launch), .recorder = std::move(recorder)};
}

void Device::end(Ticket ticket, bool launched) {
  if (ticket.recorder) {
    ticket.recorder->end(std::move(ticket.launch), launched);
  } else if (launched) {
    pending_.add(ticket.launch);
  }
}

PendingWork::Call Device::begin_transfer(CUcontext context) {
  const auto no_launch_is_recorded = recorder_.lock();
  pending_.add_finite(context);
  return PendingWork::Call(pending_);
}

}  // namespace metric_bisect::gpu
