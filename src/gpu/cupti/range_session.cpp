// CUPTI's range profiler. It heeds only the first configuration that it is given, and moves on to the next
// pass each time that it is stopped.
#include <cupti_range_profiler.h>

#include <algorithm>

#include "gpu/cupti/libraries.h"
#include "gpu/cupti/session.h"

namespace metric_bisect::gpu {
namespace {

// A range of ten metrics takes 64 KB, and one of a whole chip several MB.
constexpr std::size_t kLargestImageBytes = std::size_t{64} << 20;

class RangeSession final : public Session {
 public:
  RangeSession(Host& host, CUcontext context, Ranges ranges, std::size_t most_launches)
      : host_(host), ranges_(ranges) {
    auto enable = PARAMETERS(CUpti_RangeProfiler_Enable_Params, pRangeProfilerObject);
    enable.ctx = context;
    CUPTI_CALL(cuptiRangeProfilerEnable, &enable);
    profiler_.reset(enable.pRangeProfilerObject);

    capacity_ = std::clamp<std::size_t>(kLargestImageBytes / image_size(1), 1, most_launches);
    counter_data_.resize(image_size(capacity_));
  }

  std::size_t capacity() const override { return capacity_; }

  void start(int pass) override {
    if (!next_pass_) {
      clear_image();
      set_configuration(pass);
      next_pass_ = pass;
    }
    skip_to(pass);
    if (image_is_used_) clear_image();
    begin_pass();
    pushed_ = 0;
  }

  void before_launch() override {
    if (ranges_ != Ranges::launch_call) return;
    // Ranges of one name would be added together.
    const std::string name = std::to_string(pushed_++);
    auto call = PARAMETERS(CUpti_RangeProfiler_PushRange_Params, pRangeName);
    call.pRangeProfilerObject = profiler_.get();
    call.pRangeName = name.c_str();
    CUPTI_CALL(cuptiRangeProfilerPushRange, &call);
  }

  void after_launch() override {
    if (ranges_ != Ranges::launch_call) return;
    auto call = PARAMETERS(CUpti_RangeProfiler_PopRange_Params, pRangeProfilerObject);
    call.pRangeProfilerObject = profiler_.get();
    CUPTI_CALL(cuptiRangeProfilerPopRange, &call);
  }

  std::size_t stop() override {
    end_pass();
    auto info = PARAMETERS(CUpti_RangeProfiler_GetCounterDataInfo_Params, numTotalRanges);
    info.pCounterDataImage = counter_data_.data();
    info.counterDataImageSize = counter_data_.size();
    CUPTI_CALL(cuptiRangeProfilerGetCounterDataInfo, &info);
    return info.numTotalRanges;
  }

  Values values(std::size_t range) override { return host_.evaluate(counter_data_, range); }
  const Bytes& counter_data() const override { return counter_data_; }

 private:
  struct Disable {
    void operator()(CUpti_RangeProfiler_Object* profiler) const {
      auto call = PARAMETERS(CUpti_RangeProfiler_Disable_Params, pRangeProfilerObject);
      call.pRangeProfilerObject = profiler;
      CUPTI_TRY(cuptiRangeProfilerDisable, &call);
    }
  };

  std::size_t image_size(std::size_t ranges) {
    auto call = PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, counterDataSize);
    call.pRangeProfilerObject = profiler_.get();
    call.pMetricNames = host_.metric_names().data();
    call.numMetrics = host_.metric_names().size();
    call.maxNumOfRanges = ranges;
    call.maxNumRangeTreeNodes = static_cast<std::uint32_t>(ranges);
    CUPTI_CALL(cuptiRangeProfilerGetCounterDataSize, &call);
    return std::max<std::size_t>(call.counterDataSize, 1);
  }

  void clear_image() {
    auto call = PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, pCounterData);
    call.pRangeProfilerObject = profiler_.get();
    call.counterDataSize = counter_data_.size();
    call.pCounterData = counter_data_.data();
    CUPTI_CALL(cuptiRangeProfilerCounterDataImageInitialize, &call);
    image_is_used_ = false;
  }

  void set_configuration(int pass) {
    auto call = PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, targetNestingLevel);
    call.pRangeProfilerObject = profiler_.get();
    call.configSize = host_.config_image().size();
    call.pConfig = host_.config_image().data();
    call.counterDataImageSize = counter_data_.size();
    call.pCounterDataImage = counter_data_.data();
    call.range = ranges_ == Ranges::launch_call ? CUPTI_UserRange : CUPTI_AutoRange;
    call.replayMode = ranges_ == Ranges::replayed_kernel ? CUPTI_KernelReplay : CUPTI_UserReplay;
    call.maxRangesPerPass = capacity_;
    call.numNestingLevels = 1;
    call.minNestingLevel = 1;
    call.passIndex = static_cast<std::size_t>(pass);
    call.targetNestingLevel = 1;
    CUPTI_CALL(cuptiRangeProfilerSetConfig, &call);
  }

  // An empty pass takes 20 ms, where opening the session again would take 500 ms.
  void skip_to(int pass) {
    if (ranges_ == Ranges::replayed_kernel) return;
    for (int skipped = 0; next_pass_ != pass; ++skipped) {
      if (skipped == host_.passes()) throw CallFailed("CUPTI never came to pass " + std::to_string(pass + 1));
      begin_pass();
      end_pass();
    }
  }

  void begin_pass() {
    auto call = PARAMETERS(CUpti_RangeProfiler_Start_Params, pRangeProfilerObject);
    call.pRangeProfilerObject = profiler_.get();
    CUPTI_CALL(cuptiRangeProfilerStart, &call);
    image_is_used_ = true;
  }

  void end_pass() {
    auto stop = PARAMETERS(CUpti_RangeProfiler_Stop_Params, isAllPassSubmitted);
    stop.pRangeProfilerObject = profiler_.get();
    CUPTI_CALL(cuptiRangeProfilerStop, &stop);
    next_pass_ = static_cast<int>(stop.passIndex);

    auto decode = PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, numOfRangeDropped);
    decode.pRangeProfilerObject = profiler_.get();
    CUPTI_CALL(cuptiRangeProfilerDecodeData, &decode);
  }

  Host& host_;
  Ranges ranges_;
  std::size_t capacity_ = 1;
  Bytes counter_data_;
  bool image_is_used_ = false;
  std::optional<int> next_pass_;
  std::size_t pushed_ = 0;
  std::unique_ptr<CUpti_RangeProfiler_Object, Disable> profiler_;
};

}  // namespace

std::unique_ptr<Session> open_range_session(Host& host, CUcontext context, Ranges ranges,
                                            std::size_t most_launches) {
  return std::make_unique<RangeSession>(host, context, ranges, most_launches);
}

}  // namespace metric_bisect::gpu
