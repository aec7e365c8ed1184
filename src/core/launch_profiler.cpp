// Measures the program's launches one at a time, across its threads and its processes.
#include <fcntl.h>
#include <re2/re2.h>
#include <sys/file.h>
#include <unistd.h>

#include <mutex>
#include <utility>

#include "core/devices.h"
#include "core/injection.h"
#include "core/launch_calls.h"
#include "core/libraries.h"
#include "core/measurement.h"

namespace metric_bisect::core {
namespace {

// One process at a time may hold a GPU's counters, so the program's processes queue on a file.
class TurnAtTheCounters {
 public:
  TurnAtTheCounters()
      : file_(::open((replies_folder() + "/turn").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    while (::flock(file_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  TurnAtTheCounters(const TurnAtTheCounters&) = delete;
  TurnAtTheCounters& operator=(const TurnAtTheCounters&) = delete;
  ~TurnAtTheCounters() {
    ::flock(file_, LOCK_UN);
    ::close(file_);
  }

 private:
  int file_;
};

// What lasts from the entry of a launch call to its exit.
struct LaunchInFlight {
  std::unique_lock<std::mutex> lock;
  TurnAtTheCounters turn;
  LaunchRecord record;
  std::unique_ptr<Measurement> measurement;
};

// A launch into a capturing stream only adds a node to a graph.
bool is_captured(CUstream stream) {
  auto status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_TRY(cuStreamIsCapturing, stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

class LaunchProfiler {
 public:
  explicit LaunchProfiler(WorkerRequest request)
      : request_(std::move(request)), wanted_(request_.kernel_pattern) {}

  std::unique_ptr<LaunchInFlight> enter(CUpti_CallbackId call, const CUpti_CallbackData& data) {
    std::unique_lock lock(mutex_);
    if (is_graph_launch(call)) {
      send({.graph_launches = 1});
      return nullptr;
    }
    if (request_.launch_count >= 0 && matched_ >= request_.launch_skip + request_.launch_count)
      return nullptr;
    const LaunchShape shape = shape_of(call, data.functionParams);
    const std::string kernel = demangle(data.symbolName);
    if (data.context == nullptr || is_captured(shape.stream) || !RE2::PartialMatch(kernel, wanted_))
      return nullptr;
    if (matched_++ < request_.launch_skip) return nullptr;

    if (!host_) configure();
    CUdevice device = 0;
    CUDA_CALL(cuCtxGetDevice, &device);
    auto launch = std::make_unique<LaunchInFlight>();
    launch->lock = std::move(lock);
    launch->record = {.kernel = kernel, .device = device, .grid = shape.grid, .block = shape.block};
    CUDA_CALL(cuCtxSynchronize);
    send({.entering_kernel = kernel});
    launch->measurement =
        request_.sampling ? start_pm_sampler(*host_, device) : start_range_profiler(*host_, data.context);
    return launch;
  }

  static void exit(LaunchInFlight& launch, const CUpti_CallbackData& data) {
    launch.record.values = launch.measurement->finish();
    // A launch that the driver turned down ran no kernel, and is the program's to handle.
    if (*static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS)
      send({.launches = {launch.record}});
  }

 private:
  void configure() {
    initialize_profiler();
    host_ = std::make_unique<Host>(request_);
    WorkerReply reply{.passes = host_->configure(), .units = host_->units()};
    describe_libraries(reply);
    send(reply);
  }

  WorkerRequest request_;
  RE2 wanted_;
  std::mutex mutex_;
  std::int64_t matched_ = 0;
  std::unique_ptr<Host> host_;
};

void CUPTIAPI on_launch_call(void* profiler, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId call,
                             const void* details) {
  // CUPTI and the driver may launch from inside a launch. Only the outermost call is the program's.
  thread_local int depth = 0;
  thread_local LaunchInFlight* in_flight = nullptr;
  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  try {
    if (data.callbackSite == CUPTI_API_ENTER) {
      if (depth++ == 0) in_flight = static_cast<LaunchProfiler*>(profiler)->enter(call, data).release();
      return;
    }
    if (depth == 1 && in_flight != nullptr) {
      LaunchProfiler::exit(*in_flight, data);
      delete std::exchange(in_flight, nullptr);
    }
    --depth;
  } catch (const std::exception& error) {
    abandon(error.what());
  }
}

}  // namespace

void profile_launches(const WorkerRequest& request) {
  static auto* const profiler = new LaunchProfiler(request);
  CUpti_SubscriberHandle subscriber = nullptr;
  CUPTI_CALL(cuptiSubscribe, &subscriber, on_launch_call, profiler);
  for (const CUpti_CallbackId call : launch_calls()) {
    CUPTI_CALL(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, call);
  }
}

}  // namespace metric_bisect::core
