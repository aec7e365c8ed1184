#include "gpu/cupti/counter_sum.h"

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

constexpr const char* kRangeName = "sum";
constexpr std::uint32_t kRangeNameBytes = 8;

// The part of an image that says which counters it holds.
Bytes prefix_of(const Bytes& image) {
  auto call = PARAMETERS(NVPW_CounterData_ExtractCounterDataPrefix_Params, counterDataPrefixSize);
  call.pCounterDataSrc = image.data();
  call.counterDataSrcSize = image.size();
  NVPERF_CALL(NVPW_CounterData_ExtractCounterDataPrefix, &call);
  Bytes prefix(call.counterDataPrefixSize);
  call.pCounterDataPrefix = prefix.data();
  NVPERF_CALL(NVPW_CounterData_ExtractCounterDataPrefix, &call);
  return prefix;
}

template <class Parameters>
void describe_copy(Parameters& call, const Bytes& prefix, const Bytes& model) {
  call.pCounterDataPrefix = prefix.data();
  call.counterDataPrefixSize = prefix.size();
  call.maxNumRanges = 1;
  call.maxNumRangeTreeNodes = 1;
  call.maxRangeNameLength = kRangeNameBytes;
  call.pCounterDataSrc = model.data();
}

}  // namespace

CounterSum::CounterSum(const Bytes& model) {
  const Bytes prefix = prefix_of(model);
  auto size = PARAMETERS(NVPW_CounterData_CalculateCounterDataImageCopySize_Params, copyDataImageCounterSize);
  describe_copy(size, prefix, model);
  NVPERF_CALL(NVPW_CounterData_CalculateCounterDataImageCopySize, &size);

  image_.resize(size.copyDataImageCounterSize);
  auto initialize = PARAMETERS(NVPW_CounterData_InitializeCounterDataImageCopy_Params, pCounterDataDst);
  describe_copy(initialize, prefix, model);
  initialize.pCounterDataDst = image_.data();
  NVPERF_CALL(NVPW_CounterData_InitializeCounterDataImageCopy, &initialize);

  auto create = PARAMETERS(NVPW_CounterDataCombiner_Create_Params, pCounterDataCombiner);
  create.pCounterDataDst = image_.data();
  NVPERF_CALL(NVPW_CounterDataCombiner_Create, &create);
  combiner_.reset(create.pCounterDataCombiner);

  auto range = PARAMETERS(NVPW_CounterDataCombiner_CreateRange_Params, rangeIndexDst);
  range.pCounterDataCombiner = combiner_.get();
  range.numDescriptions = 1;
  range.ppDescriptions = &kRangeName;
  NVPERF_CALL(NVPW_CounterDataCombiner_CreateRange, &range);
}

void CounterSum::Destroy::operator()(NVPA_CounterDataCombiner* combiner) const {
  auto call = PARAMETERS(NVPW_CounterDataCombiner_Destroy_Params, pCounterDataCombiner);
  call.pCounterDataCombiner = combiner;
  NVPERF_TRY(NVPW_CounterDataCombiner_Destroy, &call);
}

void CounterSum::add(const Bytes& counter_data, std::size_t range) {
  auto call = PARAMETERS(NVPW_CounterDataCombiner_SumIntoRange_Params, rangeIndexSrc);
  call.pCounterDataCombiner = combiner_.get();
  call.pCounterDataSrc = counter_data.data();
  call.rangeIndexSrc = range;
  NVPERF_CALL(NVPW_CounterDataCombiner_SumIntoRange, &call);
}

void CounterSum::average_in(const Bytes& counter_data, std::size_t range) {
  auto call = PARAMETERS(NVPW_CounterDataCombiner_AccumulateIntoRange_Params, srcMultiplier);
  call.pCounterDataCombiner = combiner_.get();
  call.dstMultiplier = 1;
  call.pCounterDataSrc = counter_data.data();
  call.rangeIndexSrc = range;
  call.srcMultiplier = 1;
  NVPERF_CALL(NVPW_CounterDataCombiner_AccumulateIntoRange, &call);
}

}  // namespace metric_bisect::gpu
