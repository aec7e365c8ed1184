#include "gpu/inject/trace.h"

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/activity_reader.h"
#include "gpu/inject/call_scopes.h"
#include "gpu/inject/guarded.h"
#include "gpu/inject/host_trace.h"
#include "gpu/inject/nvtx.h"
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
  // By call: the kernels of a graph that have no record yet. A graph with a loop gives more than were due.
  Guarded<std::map<std::uint32_t, std::size_t>> graphs;
  std::once_flag knows_devices;

  // Looked up now, since the program is later given a function that does nothing in its place.
  const decltype(&cuptiActivityFlushAll) flush = LOADED(cupti_symbol, cuptiActivityFlushAll);
  std::atomic<ProfilerCall> last_call{ProfilerCall::none};
  std::atomic<bool> has_new_calls{false};
  std::atomic<bool> has_failed{false};
  const Clock::time_point began = Clock::now();
  std::atomic<Clock::rep> spent_flushing{0};

  bool lacks_records() const {
    LiveCounts& counts = live_counts();
    return !has_failed && std::atomic_ref(counts.kernels_traced) < std::atomic_ref(counts.kernels_made);
  }

  bool was_due(const TraceRecord& kernel) {
    if (kernel.graph_node == 0) return true;
    const auto due = graphs.lock();
    const auto graph = due->find(kernel.call);
    if (graph == due->end()) return false;
    if (--graph->second == 0) due->erase(graph);
    return true;
  }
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
  std::int64_t kernels = 0;
  for (CUpti_Activity* activity = nullptr;
       CUPTI_TRY(cuptiActivityGetNextRecord, buffer, filled, &activity) == CUPTI_SUCCESS;) {
    const std::optional<TraceRecord> record = reader->read(*activity);
    if (!record) continue;
    records.push_back(*record);
    if (reader->is_kernel(*record) && state.was_due(*record)) ++kernels;
  }
  {
    const auto scopes = state.scopes.lock();
    for (TraceRecord& record : records) record.scope = scopes->scope_of(record.call);
    reply.scopes = scopes->take_new_scopes();
  }
  reply.works = reader->take_new_works();
  // What the records point to goes first, in case the process dies in between.
  if (!reply.works.empty() || !reply.scopes.empty() || dropped > 0) send(reply);
  flush_host_trace();
  send_trace(records);
  add_to(live_counts().kernels_traced, kernels);
}

void CUPTIAPI read_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t /*size*/,
                          std::size_t filled) {
  try {
    std::size_t dropped = 0;
    CUPTI_TRY(cuptiActivityGetNumDroppedRecords, context, stream, &dropped);
    send_records(buffer, filled, dropped);
  } catch (const std::exception& error) {
    if (!trace_state().has_failed.exchange(true)) report_failure(error.what());
  }
  delete[] buffer;
}

}  // namespace

void start_trace(bool has_profiler) {
  if (const auto reader = trace_state().reader.lock(); has_profiler) reader->leave_out_profilers_kernel();
  CUPTI_CALL(cuptiActivityRegisterCallbacks, lend_buffer, read_buffer);
  start_host_trace();
  for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET})
    CUPTI_CALL(cuptiActivityEnable, kind);
}

void note_traced_call(std::uint32_t call) {
  TraceState& state = trace_state();
  // CUPTI's thread, which reads the records, may not call the driver.
  std::call_once(state.knows_devices, [&] { state.reader.lock()->set_devices(limits_of_devices()); });
  // Most calls are in the scope of their thread's last one, and reading the ranges costs as much as a launch.
  thread_local std::pair<std::uint64_t, ProfilerCall> known_at{0, ProfilerCall::none};
  thread_local std::uint32_t scope = 0;
  if (const std::pair now{nvtx_changes(), state.last_call.load()}; now != std::exchange(known_at, now)) {
    const TracedScope current{open_nvtx_ranges(), now.second};
    scope = state.scopes.lock()->place_of(current);
  }
  state.scopes.lock()->note(call, scope);
  state.has_new_calls.store(true, std::memory_order_relaxed);
}

void note_profiler_call(ProfilerCall call) { trace_state().last_call = call; }

AtExit count_traced_launch() {
  add_to(live_counts().kernels_made, 1);
  return AtExit::run([](CUresult result) {
    if (result != CUDA_SUCCESS) add_to(live_counts().kernels_made, -1);
  });
}

AtExit count_traced_graph(std::uint32_t call, std::size_t kernels) {
  if (kernels == 0) return {};
  (*trace_state().graphs.lock())[call] = kernels;
  add_to(live_counts().kernels_made, static_cast<std::int64_t>(kernels));
  return AtExit::run([call, kernels](CUresult result) {
    if (result == CUDA_SUCCESS) return;
    forget_traced_graph(call);
    add_to(live_counts().kernels_made, -static_cast<std::int64_t>(kernels));
  });
}

void forget_traced_graph(std::uint32_t call) { trace_state().graphs.lock()->erase(call); }

void flush_finished_trace() {
  TraceState& state = trace_state();
  if (state.has_new_calls.exchange(false) || state.lacks_records()) state.flush(0);
  flush_host_trace();
}

void flush_trace_if_cheap() {
  TraceState& state = trace_state();
  const auto start = TraceState::Clock::now();
  if (state.spent_flushing * kLifeToFlushingRatio > (start - state.began).count()) return;
  flush_finished_trace();
  state.spent_flushing += (TraceState::Clock::now() - start).count();
}

void flush_whole_trace() {
  TraceState& state = trace_state();
  const auto start = TraceState::Clock::now();
  state.flush(0);
  while (state.lacks_records() && TraceState::Clock::now() - start < kPatienceAtExit) {
    std::this_thread::sleep_for(kPauseAtExit);
    state.flush(0);
  }
  state.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  flush_host_trace();
}

}  // namespace metric_bisect::gpu
