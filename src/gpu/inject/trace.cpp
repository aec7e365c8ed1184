// Counts each kernel's calls and time with the activity API. It touches no counter.
#include <cstdlib>
#include <map>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{4} << 20;

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = new std::uint8_t[kBufferBytes];
  *size = kBufferBytes;
  *max_records = 0;
}

void CUPTIAPI read_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                          std::size_t /*size*/, std::size_t filled) {
  std::map<std::string, KernelSummary> by_symbol;
  for (CUpti_Activity* record = nullptr;
       CUPTI_TRY(cuptiActivityGetNextRecord, buffer, filled, &record) == CUPTI_SUCCESS;) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    // Later versions of the record only add fields.
    const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    auto& summary = by_symbol[kernel->name == nullptr ? "" : kernel->name];
    if (summary.calls++ == 0) summary.name = demangle(kernel->name);
    if (kernel->end > kernel->start)
      summary.seconds += static_cast<double>(kernel->end - kernel->start) * 1e-9;
  }
  delete[] buffer;
  ProcessReply reply;
  for (const auto& entry : by_symbol) reply.kernels.push_back(entry.second);
  if (!reply.kernels.empty()) send(reply);
}

}  // namespace

void trace_kernels() {
  CUPTI_CALL(cuptiActivityRegisterCallbacks, lend_buffer, read_buffer);
  CUPTI_CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void flush_trace() { CUPTI_TRY(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

}  // namespace metric_bisect::gpu
