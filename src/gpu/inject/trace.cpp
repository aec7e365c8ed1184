#include "gpu/inject/trace.h"

#include <atomic>
#include <chrono>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
#include <vector>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/activity_reader.h"
#include "gpu/inject/call_scopes.h"
#include "gpu/inject/guarded.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{1} << 20;
// The most of a process's time that goes on flushing when it has waited for the GPU.
constexpr int kLifeToFlushingRatio = 10;
// A program may exit with kernels in its streams, and one of those may never end.
constexpr std::chrono::seconds kPatienceAtExit{2};
constexpr std::chrono::milliseconds kPauseAtExit{5};

// Its locks are taken in the order of its fields.
struct TraceState {
  using Clock = std::chrono::steady_clock;

  Guarded<ActivityReader> reader;
  Guarded<CallScopes> scopes;
  std::once_flag knows_devices;

  std::atomic<std::uint64_t> launches{0};
  std::atomic<std::uint64_t> launches_sent{0};
  std::atomic<bool> has_new_calls{false};
  std::atomic<bool> has_told_of_backlog{false};
  const Clock::time_point began = Clock::now();
  std::atomic<Clock::rep> spent_flushing{0};

  bool lacks_records() const { return launches_sent < launches; }
};

TraceState& trace_state() {
  static auto* const state = new TraceState;
  return *state;
}

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = new (std::nothrow) std::uint8_t[kBufferBytes];
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *max_records = 0;
}

void send_records(std::uint8_t* buffer, std::size_t filled, std::size_t dropped) {
  TraceState& state = trace_state();
  const auto reader = state.reader.lock();
  std::vector<TraceRecord> records;
  ProcessReply reply{.dropped_records = dropped};
  for (CUpti_Activity* activity = nullptr;
       CUPTI_TRY(cuptiActivityGetNextRecord, buffer, filled, &activity) == CUPTI_SUCCESS;) {
    const std::optional<TraceRecord> record = reader->read(*activity);
    if (!record) continue;
    records.push_back(*record);
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && record->graph_node == 0)
      ++reply.launches_traced;
  }
  {
    const auto scopes = state.scopes.lock();
    for (TraceRecord& record : records) record.scope = scopes->scope_of(record.call);
    reply.scopes = scopes->take_new_scopes();
  }
  reply.works = reader->take_new_works();
  reply.launches_made = state.launches;
  // What the records point to goes first, in case the process dies in between.
  send(reply);
  send_trace(records);
  state.launches_sent += reply.launches_traced;
}

void CUPTIAPI read_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t /*size*/,
                          std::size_t filled) {
  try {
    std::size_t dropped = 0;
    CUPTI_TRY(cuptiActivityGetNumDroppedRecords, context, stream, &dropped);
    send_records(buffer, filled, dropped);
  } catch (const std::exception& error) {
    report_failure(error.what());
  }
  delete[] buffer;
}

// So that the main process knows of the loss, if this one now ends without warning.
void tell_of_backlog() {
  if (trace_state().lacks_records()) send({.launches_made = trace_state().launches});
}

}  // namespace

void start_trace() {
  trace_state();
  CUPTI_CALL(cuptiActivityRegisterCallbacks, lend_buffer, read_buffer);
  for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET})
    CUPTI_CALL(cuptiActivityEnable, kind);
}

void note_traced_call(std::uint32_t call, const TracedScope& scope) {
  TraceState& state = trace_state();
  // CUPTI's thread, which reads the records, may not call the driver.
  std::call_once(state.knows_devices, [&] { state.reader.lock()->set_devices(limits_of_devices()); });
  state.scopes.lock()->note(call, scope);
  state.has_new_calls = true;
}

void count_traced_launch() { ++trace_state().launches; }

void flush_finished_trace() {
  TraceState& state = trace_state();
  if (!state.has_new_calls.exchange(false) && !state.lacks_records()) return;
  CUPTI_TRY(cuptiActivityFlushAll, 0);
  state.has_told_of_backlog = false;
  tell_of_backlog();
}

void flush_trace_if_cheap() {
  TraceState& state = trace_state();
  const auto start = TraceState::Clock::now();
  if (state.spent_flushing * kLifeToFlushingRatio <= (start - state.began).count()) {
    flush_finished_trace();
    state.spent_flushing += (TraceState::Clock::now() - start).count();
  } else if (state.lacks_records() && !state.has_told_of_backlog.exchange(true)) {
    tell_of_backlog();
  }
}

void flush_whole_trace() {
  const auto start = TraceState::Clock::now();
  CUPTI_TRY(cuptiActivityFlushAll, 0);
  while (trace_state().lacks_records() && TraceState::Clock::now() - start < kPatienceAtExit) {
    std::this_thread::sleep_for(kPauseAtExit);
    CUPTI_TRY(cuptiActivityFlushAll, 0);
  }
  CUPTI_TRY(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  tell_of_backlog();
}

}  // namespace metric_bisect::gpu
