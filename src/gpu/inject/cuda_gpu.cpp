#include "gpu/inject/cuda_gpu.h"

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "gpu/cupti/counter_files.h"
#include "gpu/cupti/counter_sum.h"
#include "gpu/cupti/devices.h"
#include "gpu/cupti/libraries.h"
#include "gpu/inject/driver_calls.h"
#include "gpu/inject/replies.h"
#include "gpu/inject/turn.h"

namespace metric_bisect::gpu {
namespace {

constexpr std::chrono::seconds kPatienceWithTheDead{10};

// The counters of a process that died in its turn are free only once the driver has cleaned up after it.
void once_counters_are_free(const GpuTurn& turn, const std::function<void()>& work) {
  for (const auto start = Gpu::Clock::now();; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    try {
      return work();
    } catch (const CallFailed& error) {
      const bool is_busy = std::string_view(error.what()).find("HARDWARE_BUSY") != std::string_view::npos;
      if (!is_busy || !turn.was_abandoned() || Gpu::Clock::now() - start > kPatienceWithTheDead) throw;
    }
  }
}

// Makes each call with the session's context current, whatever the thread's own is.
class SessionInContext final : public Session {
 public:
  SessionInContext(std::unique_ptr<Session> session, CUcontext context, GpuTurn::Held turn)
      : turn_(std::move(turn)), context_(context), session_(std::move(session)) {}

  ~SessionInContext() override {
    const bool is_current = CUDA_TRY(cuCtxPushCurrent, context_) == CUDA_SUCCESS;
    session_.reset();
    if (is_current) CUDA_TRY(cuCtxPopCurrent, &context_);
  }

  std::size_t capacity() const override { return session_->capacity(); }

  void start(int pass) override {
    const CurrentContext current(context_);
    once_counters_are_free(*turn_, [&] { session_->start(pass); });
    finish_before_exit();
  }

  void before_launch() override {
    const CurrentContext current(context_);
    session_->before_launch();
  }

  void after_launch() override {
    const CurrentContext current(context_);
    session_->after_launch();
  }

  std::size_t stop() override {
    const CurrentContext current(context_);
    CUDA_CALL(cuCtxSynchronize);
    return session_->stop();
  }

  Values values(std::size_t range) override { return session_->values(range); }
  const Bytes& counter_data() const override { return session_->counter_data(); }

 private:
  GpuTurn::Held turn_;
  CUcontext context_;
  std::unique_ptr<Session> session_;
};

class CounterMean final : public Mean {
 public:
  CounterMean(Host& host, const Bytes& model) : host_(host), sum_(model) {}

  void add(const Bytes& counter_data, std::size_t range) override { sum_.average_in(counter_data, range); }
  Values values() const override { return host_.evaluate(sum_.counter_data(), 0); }

 private:
  Host& host_;
  CounterSum sum_;
};

class CudaGpu final : public Gpu {
 public:
  CudaGpu(const WorkerRequest& request, CUdevice device, PendingWork& pending,
          const std::atomic<int>& captures)
      : request_(request),
        device_(device),
        pending_(pending),
        captures_(captures),
        turn_(replies_folder() + '/' + uuid_of(device) + ".turn") {}

  std::vector<MetricGroup> configure() override {
    initialize_profiler();
    if (chip_of(device_) != request_.chip) return {};
    std::vector<MetricGroup> groups;
    ProcessReply reply;
    auto first = request_.metrics.begin();
    for (const std::size_t size :
         request_.group_sizes.empty() ? std::vector{request_.metrics.size()} : request_.group_sizes) {
      WorkerRequest group = request_;
      group.metrics.assign(first, first + static_cast<std::ptrdiff_t>(size));
      first += static_cast<std::ptrdiff_t>(size);
      Host& host = *hosts_.emplace_back(std::make_unique<Host>(group));
      reply.passes += host.configure();
      for (auto& unit : host.units()) reply.units.push_back(std::move(unit));
      groups.push_back({group.metrics, host.passes(),
                        [&host](const Bytes& model) { return std::make_unique<CounterMean>(host, model); }});
    }
    send(reply);
    return groups;
  }

  bool is_capturing() const override { return captures_ > 0; }
  bool wait_for_other_work(const Place& place) override { return pending_.wait(place); }
  bool other_work_has_ended() override { return pending_.has_ended(); }

  bool wait_for(const Launch& launch) override {
    pending_.add(launch);
    return pending_.wait(launch.place);
  }

  // Loading a module that launches kernels from the device runs a kernel of the driver's own.
  void prepare(const Launch& launch) override {
    const CurrentContext current(launch.place.context);
    CUfunction function = launch.function;
    if (function != nullptr && CUDA_TRY(cuFuncLoad, function) != CUDA_SUCCESS &&
        CUDA_TRY(cuKernelGetFunction, &function, reinterpret_cast<CUkernel>(launch.function)) == CUDA_SUCCESS)
      CUDA_TRY(cuFuncLoad, function);
    CUDA_CALL(cuCtxSynchronize);
  }

  std::unique_ptr<Session> open(const Purpose& purpose, std::size_t most_launches) override {
    GpuTurn::Held turn = turn_.take();
    if (!turn) return nullptr;
    const CurrentContext current(purpose.context);
    std::unique_ptr<Session> session;
    once_counters_are_free(turn_, [&] {
      session = request_.sampling ? open_sampling_session(request_, device_)
                                  : open_range_session(*hosts_[purpose.group], purpose.context,
                                                       purpose.ranges, most_launches);
    });
    return std::make_unique<SessionInContext>(std::move(session), purpose.context, std::move(turn));
  }

  bool is_wanted_by_another_process() const override { return turn_.is_wanted(); }
  void announce_overlap() override { turn_.announce_overlap(); }
  void send(const ProcessReply& reply) override { gpu::send(reply); }

  std::string save(const Bytes& counter_data) override {
    std::string path = request_.counters_folder + '/' + process_label() + '-' + std::to_string(device_) +
                       '-' + std::to_string(saved_++) + ".counters";
    send_file(path, pack_counter_data(counter_data));
    return path;
  }

  Clock::time_point now() const override { return Clock::now(); }

 private:
  const WorkerRequest& request_;
  CUdevice device_;
  PendingWork& pending_;
  const std::atomic<int>& captures_;
  GpuTurn turn_;
  std::vector<std::unique_ptr<Host>> hosts_;  // by group
  unsigned saved_ = 0;
};

}  // namespace

std::unique_ptr<Gpu> open_cuda_gpu(const WorkerRequest& request, CUdevice device, PendingWork& pending,
                                   const std::atomic<int>& captures) {
  return std::make_unique<CudaGpu>(request, device, pending, captures);
}

}  // namespace metric_bisect::gpu
