#include <cupti_pmsampling.h>

#include <chrono>
#include <cmath>
#include <string_view>
#include <thread>

#include "core/libraries.h"
#include "core/measurement.h"

namespace metric_bisect::core {
namespace {

constexpr std::uint64_t kIntervalCycles = 1'000'000;
// Long enough for the interval that holds the end of the launch to close.
constexpr std::chrono::milliseconds kLastInterval{5};
constexpr std::uint32_t kSamplesPerDecode = 1024;
constexpr std::size_t kHardwareBufferBytes = std::size_t{128} << 20;

// Samples the whole GPU while one launch runs. A .sum is added up over the samples, and any other metric is
// averaged.
class SampledMeasurement final : public Measurement {
 public:
  SampledMeasurement(Host& host, CUdevice device) : host_(host) {
    auto enable = PARAMETERS(CUpti_PmSampling_Enable_Params, pPmSamplingObject);
    enable.deviceIndex = static_cast<std::size_t>(device);
    CUPTI_CALL(cuptiPmSamplingEnable, &enable);
    sampler_.reset(enable.pPmSamplingObject);

    auto configuration = PARAMETERS(CUpti_PmSampling_SetConfig_Params, triggerMode);
    configuration.pPmSamplingObject = sampler_.get();
    configuration.configSize = host_.config_image().size();
    configuration.pConfig = host_.config_image().data();
    configuration.hardwareBufferSize = kHardwareBufferBytes;
    configuration.samplingInterval = kIntervalCycles;
    configuration.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
    CUPTI_CALL(cuptiPmSamplingSetConfig, &configuration);

    auto size = PARAMETERS(CUpti_PmSampling_GetCounterDataSize_Params, counterDataSize);
    size.pPmSamplingObject = sampler_.get();
    size.pMetricNames = host_.metric_names().data();
    size.numMetrics = host_.metric_names().size();
    size.maxSamples = kSamplesPerDecode;
    CUPTI_CALL(cuptiPmSamplingGetCounterDataSize, &size);
    counter_data_.resize(size.counterDataSize);

    auto start = PARAMETERS(CUpti_PmSampling_Start_Params, pPmSamplingObject);
    start.pPmSamplingObject = sampler_.get();
    CUPTI_CALL(cuptiPmSamplingStart, &start);
  }

  Values finish() override {
    CUDA_CALL(cuCtxSynchronize);
    std::this_thread::sleep_for(kLastInterval);
    auto stop = PARAMETERS(CUpti_PmSampling_Stop_Params, pPmSamplingObject);
    stop.pPmSamplingObject = sampler_.get();
    CUPTI_CALL(cuptiPmSamplingStop, &stop);

    Values values(host_.metric_names().size());
    std::vector<double> samples(values.size());
    for (bool more = true; more;) {
      more = decode_some();
      for (std::size_t sample = 0, count = completed_samples(); sample < count; ++sample) {
        const auto read = host_.evaluate(counter_data_, sample);
        for (std::size_t i = 0; i < read.size(); ++i) {
          if (!std::isfinite(read[i])) continue;
          values[i] = values[i].value_or(0) + read[i];
          ++samples[i];
        }
      }
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] && !std::string_view(host_.metric_names()[i]).ends_with(".sum")) *values[i] /= samples[i];
    }
    return values;
  }

 private:
  struct Disable {
    void operator()(CUpti_PmSampling_Object* sampler) const {
      auto call = PARAMETERS(CUpti_PmSampling_Disable_Params, pPmSamplingObject);
      call.pPmSamplingObject = sampler;
      CUPTI_TRY(cuptiPmSamplingDisable, &call);
    }
  };

  // Refills the counter data. True if samples remain.
  bool decode_some() {
    auto image = PARAMETERS(CUpti_PmSampling_CounterDataImage_Initialize_Params, pCounterData);
    image.pPmSamplingObject = sampler_.get();
    image.counterDataSize = counter_data_.size();
    image.pCounterData = counter_data_.data();
    CUPTI_CALL(cuptiPmSamplingCounterDataImageInitialize, &image);

    auto decode = PARAMETERS(CUpti_PmSampling_DecodeData_Params, overflow);
    decode.pPmSamplingObject = sampler_.get();
    decode.pCounterDataImage = counter_data_.data();
    decode.counterDataImageSize = counter_data_.size();
    CUPTI_CALL(cuptiPmSamplingDecodeData, &decode);
    if (decode.overflow != 0)
      throw CallFailed("the launch outlasted the sampling buffer: CUPTI_ERROR_OUT_OF_MEMORY");
    return decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
  }

  std::size_t completed_samples() const {
    auto info = PARAMETERS(CUpti_PmSampling_GetCounterDataInfo_Params, numCompletedSamples);
    info.pCounterDataImage = counter_data_.data();
    info.counterDataImageSize = counter_data_.size();
    CUPTI_CALL(cuptiPmSamplingGetCounterDataInfo, &info);
    return info.numCompletedSamples;
  }

  Host& host_;
  Bytes counter_data_;
  std::unique_ptr<CUpti_PmSampling_Object, Disable> sampler_;
};

}  // namespace

std::unique_ptr<Measurement> start_pm_sampler(Host& host, CUdevice device) {
  return std::make_unique<SampledMeasurement>(host, device);
}

}  // namespace metric_bisect::core
