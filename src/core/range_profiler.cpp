#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>

#include <cmath>

#include "core/libraries.h"
#include "core/measurement.h"

namespace metric_bisect::core {
namespace {

// One range, which CUPTI opens around the launch and replays once a pass.
class RangeMeasurement final : public Measurement {
 public:
  RangeMeasurement(Host& host, CUcontext context) : host_(host) {
    auto enable = PARAMETERS(CUpti_RangeProfiler_Enable_Params, pRangeProfilerObject);
    enable.ctx = context;
    CUPTI_CALL(cuptiRangeProfilerEnable, &enable);
    profiler_.reset(enable.pRangeProfilerObject);
    prepare_counter_data();
    set_configuration();
    auto start = PARAMETERS(CUpti_RangeProfiler_Start_Params, pRangeProfilerObject);
    start.pRangeProfilerObject = profiler_.get();
    CUPTI_CALL(cuptiRangeProfilerStart, &start);
  }

  Values finish() override {
    CUDA_CALL(cuCtxSynchronize);
    auto stop = PARAMETERS(CUpti_RangeProfiler_Stop_Params, isAllPassSubmitted);
    stop.pRangeProfilerObject = profiler_.get();
    CUPTI_CALL(cuptiRangeProfilerStop, &stop);

    auto decode = PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, numOfRangeDropped);
    decode.pRangeProfilerObject = profiler_.get();
    CUPTI_CALL(cuptiRangeProfilerDecodeData, &decode);

    auto info = PARAMETERS(CUpti_RangeProfiler_GetCounterDataInfo_Params, numTotalRanges);
    info.pCounterDataImage = counter_data_.data();
    info.counterDataImageSize = counter_data_.size();
    CUPTI_CALL(cuptiRangeProfilerGetCounterDataInfo, &info);
    if (info.numTotalRanges == 0) return Values(host_.metric_names().size());

    Values values;
    for (const double value : host_.evaluate(counter_data_, 0)) {
      values.push_back(std::isfinite(value) ? std::optional(value) : std::nullopt);
    }
    return values;
  }

 private:
  struct Disable {
    void operator()(CUpti_RangeProfiler_Object* profiler) const {
      auto call = PARAMETERS(CUpti_RangeProfiler_Disable_Params, pRangeProfilerObject);
      call.pRangeProfilerObject = profiler;
      CUPTI_TRY(cuptiRangeProfilerDisable, &call);
    }
  };

  void prepare_counter_data() {
    auto size = PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, counterDataSize);
    size.pRangeProfilerObject = profiler_.get();
    size.pMetricNames = host_.metric_names().data();
    size.numMetrics = host_.metric_names().size();
    size.maxNumOfRanges = 1;
    size.maxNumRangeTreeNodes = 1;
    CUPTI_CALL(cuptiRangeProfilerGetCounterDataSize, &size);
    counter_data_.resize(size.counterDataSize);

    auto image = PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, pCounterData);
    image.pRangeProfilerObject = profiler_.get();
    image.counterDataSize = counter_data_.size();
    image.pCounterData = counter_data_.data();
    CUPTI_CALL(cuptiRangeProfilerCounterDataImageInitialize, &image);
  }

  void set_configuration() {
    auto call = PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, targetNestingLevel);
    call.pRangeProfilerObject = profiler_.get();
    call.configSize = host_.config_image().size();
    call.pConfig = host_.config_image().data();
    call.counterDataImageSize = counter_data_.size();
    call.pCounterDataImage = counter_data_.data();
    call.range = CUPTI_AutoRange;
    call.replayMode = CUPTI_KernelReplay;
    call.maxRangesPerPass = 1;
    call.numNestingLevels = 1;
    call.minNestingLevel = 1;
    call.targetNestingLevel = 1;
    CUPTI_CALL(cuptiRangeProfilerSetConfig, &call);
  }

  Host& host_;
  Bytes counter_data_;
  std::unique_ptr<CUpti_RangeProfiler_Object, Disable> profiler_;
};

}  // namespace

std::unique_ptr<Measurement> start_range_profiler(Host& host, CUcontext context) {
  return std::make_unique<RangeMeasurement>(host, context);
}

}  // namespace metric_bisect::core
