// PM sampling: the whole GPU is sampled at a fixed interval while one launch runs. The counters of the
// samples in which the GPU was at work are added up, and each metric is worked out from those sums. So counts
// are totals, and a ratio or a percentage holds for the launch as a whole.
#include <cupti_pmsampling.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "gpu/cupti/counter_sum.h"
#include "gpu/cupti/libraries.h"
#include "gpu/cupti/session.h"

namespace metric_bisect::gpu {
namespace {

// About 12 us on Hopper. A launch's time is off by two of these at most.
constexpr std::uint64_t kUsualSampleCycles = 20'000;
// A sample takes 9 KB or more, so at the usual interval this lasts for about a third of a second.
constexpr std::size_t kLargestSampleImageBytes = std::size_t{256} << 20;
constexpr std::uint32_t kFewestSamples = 256;
constexpr std::size_t kHardwareBufferBytes = std::size_t{256} << 20;
constexpr std::size_t kLaunchesPerBatch = 64;
constexpr std::chrono::microseconds kLastSampleSlack{100};
// It is zero in a sample in which no kernel ran. A launch call takes several samples to reach the GPU.
constexpr const char* kActivityMetric = "sm__cycles_active.sum";

// With the activity metric last, where that still fits in one pass.
std::unique_ptr<Host> host_with_activity(WorkerRequest request) {
  request.metrics.emplace_back(kActivityMetric);
  try {
    auto host = std::make_unique<Host>(request);
    if (host->configure() == 1) return host;
  } catch (const CallFailed&) {
    // The request's own metrics are tried next, and any fault of theirs shows there.
  }
  request.metrics.pop_back();
  auto host = std::make_unique<Host>(request);
  host->configure();
  return host;
}

std::uint64_t timestamp() {
  std::uint64_t now = 0;
  CUPTI_CALL(cuptiGetTimestamp, &now);
  return now;
}

class SamplingSession final : public Session {
 public:
  SamplingSession(const WorkerRequest& request, CUdevice device)
      : host_(host_with_activity(request)),
        metric_count_(request.metrics.size()),
        sample_cycles_(request.sample_cycles == 0 ? kUsualSampleCycles : request.sample_cycles) {
    auto enable = PARAMETERS(CUpti_PmSampling_Enable_Params, pPmSamplingObject);
    enable.deviceIndex = static_cast<std::size_t>(device);
    CUPTI_CALL(cuptiPmSamplingEnable, &enable);
    sampler_.reset(enable.pPmSamplingObject);

    auto configuration = PARAMETERS(CUpti_PmSampling_SetConfig_Params, triggerMode);
    configuration.pPmSamplingObject = sampler_.get();
    configuration.configSize = host_->config_image().size();
    configuration.pConfig = host_->config_image().data();
    configuration.hardwareBufferSize = kHardwareBufferBytes;
    configuration.samplingInterval = sample_cycles_;
    configuration.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
    CUPTI_CALL(cuptiPmSamplingSetConfig, &configuration);

    most_samples_ = static_cast<std::uint32_t>(
        std::max<std::size_t>(kLargestSampleImageBytes / image_size(kFewestSamples), 1) * kFewestSamples);
  }

  std::size_t capacity() const override { return kLaunchesPerBatch; }
  void start(int /*pass*/) override { batch_.clear(); }

  void before_launch() override {
    auto call = PARAMETERS(CUpti_PmSampling_Start_Params, pPmSamplingObject);
    call.pPmSamplingObject = sampler_.get();
    CUPTI_CALL(cuptiPmSamplingStart, &call);
    launch_began_ = timestamp();
  }

  void after_launch() override {
    CUDA_CALL(cuCtxSynchronize);
    launch_ended_ = timestamp();
    // The sample that holds the end of the launch has to close. A cycle is shorter than 2 ns.
    std::this_thread::sleep_for(kLastSampleSlack + std::chrono::nanoseconds(2 * sample_cycles_));
    auto stop = PARAMETERS(CUpti_PmSampling_Stop_Params, pPmSamplingObject);
    stop.pPmSamplingObject = sampler_.get();
    CUPTI_CALL(cuptiPmSamplingStop, &stop);

    // Decoding in several parts loses samples at each seam, so one image has to hold them all. A cycle is
    // longer than half a nanosecond.
    const std::uint64_t samples = 2 * (timestamp() - launch_began_) / sample_cycles_ + kFewestSamples;
    counter_data_.resize(
        image_size(static_cast<std::uint32_t>(std::min<std::uint64_t>(samples, most_samples_))));
    Decoded decoded = decode();
    batch_.push_back(decoded == Decoded::all ? add_up_samples() : Values{});
    while (decoded == Decoded::some) decoded = decode();
  }

  std::size_t stop() override { return batch_.size(); }
  Values values(std::size_t range) override { return batch_.at(range); }
  const Bytes& counter_data() const override { return counter_data_; }

 private:
  struct Disable {
    void operator()(CUpti_PmSampling_Object* sampler) const {
      auto call = PARAMETERS(CUpti_PmSampling_Disable_Params, pPmSamplingObject);
      call.pPmSamplingObject = sampler;
      CUPTI_TRY(cuptiPmSamplingDisable, &call);
    }
  };

  enum class Decoded { all, some, lost };

  std::size_t image_size(std::uint32_t samples) {
    auto call = PARAMETERS(CUpti_PmSampling_GetCounterDataSize_Params, counterDataSize);
    call.pPmSamplingObject = sampler_.get();
    call.pMetricNames = host_->metric_names().data();
    call.numMetrics = host_->metric_names().size();
    call.maxSamples = samples;
    CUPTI_CALL(cuptiPmSamplingGetCounterDataSize, &call);
    return std::max<std::size_t>(call.counterDataSize, 1);
  }

  Decoded decode() {
    auto image = PARAMETERS(CUpti_PmSampling_CounterDataImage_Initialize_Params, pCounterData);
    image.pPmSamplingObject = sampler_.get();
    image.counterDataSize = counter_data_.size();
    image.pCounterData = counter_data_.data();
    CUPTI_CALL(cuptiPmSamplingCounterDataImageInitialize, &image);

    auto decode = PARAMETERS(CUpti_PmSampling_DecodeData_Params, overflow);
    decode.pPmSamplingObject = sampler_.get();
    decode.pCounterDataImage = counter_data_.data();
    decode.counterDataImageSize = counter_data_.size();
    const CUptiResult result = CUPTI_TRY(cuptiPmSamplingDecodeData, &decode);
    if (decode.overflow != 0 || result == CUPTI_ERROR_OUT_OF_MEMORY) return Decoded::lost;
    check(result, "cuptiPmSamplingDecodeData");
    return decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL ? Decoded::some
                                                                                             : Decoded::all;
  }

  Values add_up_samples() {
    std::optional<CounterSum> sum;
    // The first sample reaches back to the last time that the sampler ran.
    for (std::size_t sample = 1, count = completed_samples(); sample < count; ++sample) {
      if (!belongs_to_launch(sample)) continue;
      if (!sum) sum.emplace(counter_data_);
      sum->add(counter_data_, sample);
    }
    Values values = sum ? host_->evaluate(sum->counter_data(), 0) : Values{};
    values.resize(metric_count_);
    return values;
  }

  bool belongs_to_launch(std::size_t sample) {
    if (host_->metric_names().size() > metric_count_)
      return host_->evaluate(counter_data_, sample, metric_count_).front().value_or(0) > 0;
    auto info = PARAMETERS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, endTimestamp);
    info.pPmSamplingObject = sampler_.get();
    info.pCounterDataImage = counter_data_.data();
    info.counterDataImageSize = counter_data_.size();
    info.sampleIndex = sample;
    CUPTI_CALL(cuptiPmSamplingCounterDataGetSampleInfo, &info);
    return info.endTimestamp > launch_began_ && info.startTimestamp < launch_ended_;
  }

  std::size_t completed_samples() const {
    auto info = PARAMETERS(CUpti_PmSampling_GetCounterDataInfo_Params, numCompletedSamples);
    info.pCounterDataImage = counter_data_.data();
    info.counterDataImageSize = counter_data_.size();
    CUPTI_CALL(cuptiPmSamplingGetCounterDataInfo, &info);
    return info.numCompletedSamples;
  }

  std::unique_ptr<Host> host_;
  std::size_t metric_count_;
  std::uint64_t sample_cycles_;
  Bytes counter_data_;
  std::uint32_t most_samples_ = 0;
  std::uint64_t launch_began_ = 0;
  std::uint64_t launch_ended_ = 0;
  std::vector<Values> batch_;
  std::unique_ptr<CUpti_PmSampling_Object, Disable> sampler_;
};

}  // namespace

std::unique_ptr<Session> open_sampling_session(const WorkerRequest& request, CUdevice device) {
  return std::make_unique<SamplingSession>(request, device);
}

}  // namespace metric_bisect::gpu
