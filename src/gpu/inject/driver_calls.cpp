// Subscribes to the program's driver calls, and tells the LaunchProfiler about each.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <set>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/background.h"
#include "gpu/inject/collector.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

enum class Kind {
  kernel_launch,
  graph_launch,
  graph_change,
  begin_capture,
  end_capture,
  release_context,
  destroy_context,
  wait,
  profiler_start,
  profiler_stop,
};

struct Call {
  Kind kind = Kind::wait;
  bool on_thread_stream = false;
};

std::map<CUpti_CallbackId, Call> watched_calls() {
  std::map<CUpti_CallbackId, Call> calls{
      {CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, {Kind::graph_launch}},
      {CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz, {Kind::graph_launch, true}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture, {Kind::begin_capture}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_ptsz, {Kind::begin_capture, true}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, {Kind::begin_capture}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2_ptsz, {Kind::begin_capture, true}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph, {Kind::begin_capture}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph_ptsz, {Kind::begin_capture, true}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, {Kind::end_capture}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture_ptsz, {Kind::end_capture, true}},
      {CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease, {Kind::release_context}},
      {CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRelease_v2, {Kind::release_context}},
      {CUPTI_DRIVER_TRACE_CBID_cuGreenCtxDestroy, {Kind::release_context}},
      {CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset, {Kind::destroy_context}},
      {CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset_v2, {Kind::destroy_context}},
      {CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy, {Kind::destroy_context}},
      {CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy_v2, {Kind::destroy_context}},
      {CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, {Kind::wait}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, {Kind::wait}},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize_ptsz, {Kind::wait}},
      {CUPTI_DRIVER_TRACE_CBID_cuEventSynchronize, {Kind::wait}},
      {CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2, {Kind::wait}},
      {CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, {Kind::profiler_start}},
      {CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, {Kind::profiler_stop}}};
  // cuCtxSynchronize_v2, by its number, which the headers before CUDA 13 lack.
  constexpr CUpti_CallbackId kSynchronizeOneContext = 800;
  if (cupti_api_version() >= 130000) calls[kSynchronizeOneContext] = {Kind::wait};
  for (const CUpti_CallbackId call : launch_calls()) calls[call] = {Kind::kernel_launch};
  for (const CUpti_CallbackId call : GraphRegistry::calls()) calls[call] = {Kind::graph_change};
  return calls;
}

// CUPTI, the driver and this library all make driver calls from inside one. Only the outermost is the
// program's.
thread_local int depth = 0;

template <class Work>
void as_our_own_calls(Work work) {
  ++depth;
  try {
    work();
  } catch (const std::exception& error) {
    abandon(error.what());
  }
  --depth;
}

// " (the other client is NAME)", from CUPTI 13.0, which names it to a second subscriber.
std::string describe_rival(CUpti_CallbackFunc callback) {
  if (cupti_api_version() < 130000) return {};
  std::array<char, 256> name{};
  // Spelt out, so that a build with older headers can ask too.
  struct Subscriber {
    std::size_t size = sizeof(Subscriber);
    const char* own_name;
    char* other_name;
    std::size_t other_name_size;
  } parameters{.own_name = "metric-bisect", .other_name = name.data(), .other_name_size = name.size() - 1};
  using Subscribe = CUptiResult (*)(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, Subscriber*);
  CUpti_SubscriberHandle unused = nullptr;
  reinterpret_cast<Subscribe>(cupti_symbol("cuptiSubscribe_v2"))(&unused, callback, nullptr, &parameters);
  return name[0] == 0 ? "" : std::string(" (the other client is ") + name.data() + ")";
}

class ProgramWatcher {
 public:
  explicit ProgramWatcher(const WorkerRequest& request) : profiler_(request), calls_(watched_calls()) {}

  void subscribe() {
    CUpti_SubscriberHandle subscriber = nullptr;
    const CUptiResult result = CUPTI_TRY(cuptiSubscribe, &subscriber, on_call, this);
    const bool has_rival = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    check(result, (has_rival ? "cuptiSubscribe" + describe_rival(on_call) : "cuptiSubscribe").c_str());
    for (const auto& [id, call] : calls_)
      CUPTI_CALL(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    start_caretaker([this] { as_our_own_calls([this] { profiler_.look_after(); }); }, [this] { finish(); });
  }

  // A forked child inherits the exit handler, and none of the GPU.
  void finish() {
    if (::getpid() == process_ && depth == 0) as_our_own_calls([this] { profiler_.finish(); });
  }

 private:
  struct ThreadState {
    LaunchProfiler::InFlight in_flight;
    CUgraphExec programs_graph = nullptr;
    bool was_capturing = false;
  };

  static void CUPTIAPI on_call(void* self, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                               const void* details) {
    thread_local ThreadState* state = nullptr;
    auto& watcher = *static_cast<ProgramWatcher*>(self);
    const auto& data = *static_cast<const CUpti_CallbackData*>(details);
    if (data.callbackSite == CUPTI_API_ENTER) {
      if (depth++ == 0) as_our_own_calls([&] { watcher.enter(id, data, *(state = new ThreadState)); });
      return;
    }
    // The call that loaded this library is left without having been entered.
    if (depth == 0 || --depth > 0) return;
    const std::unique_ptr<ThreadState> ending(std::exchange(state, nullptr));
    as_our_own_calls([&] { watcher.exit(id, data, *ending); });
  }

  // Every call on a capture starts with its stream, and a graph launch has it second.
  static CUstream stream_in(const Call& call, CUstream named) {
    return call.on_thread_stream ? per_thread(named) : named;
  }

  static bool is_capturing(const Call& call, const CUpti_CallbackData& data) {
    auto status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUDA_TRY(cuStreamIsCapturing, stream_in(call, as<cuStreamEndCapture_params>(data.functionParams).hStream),
             &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  static cuGraphLaunch_params& graph_launch_in(const CUpti_CallbackData& data) {
    return *static_cast<cuGraphLaunch_params*>(const_cast<void*>(data.functionParams));
  }

  void enter(CUpti_CallbackId id, const CUpti_CallbackData& data, ThreadState& state) {
    const Call& call = calls_.at(id);
    switch (call.kind) {
      case Kind::kernel_launch:
        state.in_flight =
            profiler_.enter_kernel(data.context, data.symbolName, launch_of(id, data.functionParams));
        return;
      case Kind::graph_launch: {
        cuGraphLaunch_params& launch = graph_launch_in(data);
        state.programs_graph = launch.hGraph;
        state.in_flight = profiler_.enter_graph(data.context, launch.hGraph, stream_in(call, launch.hStream));
        if (state.in_flight.substitute != nullptr) launch.hGraph = state.in_flight.substitute;
        return;
      }
      case Kind::begin_capture:
        return profiler_.capture_begins();
      case Kind::end_capture:
        state.was_capturing = is_capturing(call, data);
        return;
      case Kind::destroy_context:
        profiler_.graphs().forget_chains();
        return profiler_.context_ends();
      case Kind::release_context:
        return profiler_.context_ends();
      case Kind::profiler_start:
      case Kind::profiler_stop:
        return profiler_.tally().set_started(call.kind == Kind::profiler_start);
      case Kind::graph_change:
      case Kind::wait:
        return;
    }
  }

  void exit(CUpti_CallbackId id, const CUpti_CallbackData& data, ThreadState& state) {
    const Call& call = calls_.at(id);
    const bool succeeded = *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS;
    switch (call.kind) {
      case Kind::graph_launch:
        graph_launch_in(data).hGraph = state.programs_graph;
        [[fallthrough]];
      case Kind::kernel_launch:
        return profiler_.exit(std::move(state.in_flight), succeeded);
      case Kind::graph_change:
        if (succeeded) profiler_.graphs().follow(id, data.functionParams);
        return;
      case Kind::begin_capture:
        if (!succeeded) profiler_.capture_ended();
        return;
      case Kind::end_capture:
        // A capture that went wrong ends with an error, and one that another thread began does not end.
        if (state.was_capturing && !is_capturing(call, data)) profiler_.capture_ended();
        return;
      case Kind::wait:
        if (succeeded) profiler_.program_has_waited();
        return;
      default:
        return;
    }
  }

  LaunchProfiler profiler_;
  const std::map<CUpti_CallbackId, Call> calls_;
  const pid_t process_ = ::getpid();
};

ProgramWatcher* watcher = nullptr;

}  // namespace

void watch_program(const WorkerRequest& request) {
  watcher = new ProgramWatcher(request);
  watcher->subscribe();
}

void finish_before_exit() {
  // Once when the library is loaded, and once when the first batch has begun.
  static std::atomic<int> calls{0};
  if (calls++ < 2 && std::atexit([] { watcher->finish(); }) != 0)
    throw CallFailed("cannot arrange to send the last rows at exit");
}

}  // namespace metric_bisect::gpu
