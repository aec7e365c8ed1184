#include "gpu/inject/trace.h"

#include <cstdlib>
#include <map>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/driver_objects.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{4} << 20;

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = new (std::nothrow) std::uint8_t[kBufferBytes];
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *max_records = 0;
}

void read_records(std::uint8_t* buffer, std::size_t filled) {
  std::map<std::string, KernelSummary> by_symbol;
  for (CUpti_Activity* record = nullptr;
       CUPTI_TRY(cuptiActivityGetNextRecord, buffer, filled, &record) == CUPTI_SUCCESS;) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    // Later versions of the record only add fields.
    const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    auto& summary = by_symbol[kernel->name == nullptr ? "" : kernel->name];
    if (summary.calls++ == 0) summary.name = demangle(kernel->name);
    summary.add_launches('(' + std::to_string(kernel->gridX) + ", " + std::to_string(kernel->gridY) + ", " +
                             std::to_string(kernel->gridZ) + ')',
                         1);
    if (kernel->end > kernel->start)
      summary.seconds += static_cast<double>(kernel->end - kernel->start) * 1e-9;
  }
  ProcessReply reply;
  for (const auto& entry : by_symbol) reply.kernels.push_back(entry.second);
  if (!reply.kernels.empty()) send(reply);
}

void CUPTIAPI read_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                          std::size_t /*size*/, std::size_t filled) {
  try {
    read_records(buffer, filled);
  } catch (const std::exception& error) {
    report_failure(error.what());
  }
  delete[] buffer;
}

}  // namespace

void start_trace() {
  CUPTI_CALL(cuptiActivityRegisterCallbacks, lend_buffer, read_buffer);
  CUPTI_CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void flush_finished_trace() { CUPTI_TRY(cuptiActivityFlushAll, 0); }

void flush_whole_trace() { CUPTI_TRY(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

}  // namespace metric_bisect::gpu
