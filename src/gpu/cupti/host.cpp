#include "gpu/cupti/host.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

// CUPTI takes the image with no size, so a damaged one must not send it past the end of the buffer.
constexpr std::size_t kImagePadding = std::size_t{64} << 10;

Bytes read_image(const std::string& path) {
  if (path.empty()) return {};
  std::ifstream file(path, std::ios::binary);
  if (!file) throw CallFailed("cannot read the availability image " + path + ": No such file or directory");
  return {std::istreambuf_iterator<char>(file), {}};
}

CUpti_Profiler_Host_Object* open_chip(const WorkerRequest& request, const std::uint8_t* image) {
  auto call = PARAMETERS(CUpti_Profiler_Host_Initialize_Params, pHostObject);
  call.profilerType = request.sampling ? CUPTI_PROFILER_TYPE_PM_SAMPLING : CUPTI_PROFILER_TYPE_RANGE_PROFILER;
  call.pChipName = request.chip.c_str();
  call.pCounterAvailabilityImage = image;
  CUPTI_CALL(cuptiProfilerHostInitialize, &call);
  return call.pHostObject;
}

}  // namespace

Host::Host(const WorkerRequest& request)
    : names_(request.metrics), availability_(read_image(request.image_path)) {
  for (const auto& name : names_) name_pointers_.push_back(name.c_str());
  if (!availability_.empty()) availability_.resize(availability_.size() + kImagePadding);
  object_.reset(open_chip(request, availability_.empty() ? nullptr : availability_.data()));
}

// The worker ends after this, and that frees what it made.
void check_image(const WorkerRequest& request) {
  const Bytes image = read_image(request.image_path);
  const std::size_t room = (image.size() / kImagePadding + 1) * kImagePadding;
  void* memory = mmap(nullptr, room + kImagePadding, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory, room, PROT_READ | PROT_WRITE) != 0)
    throw CallFailed("Cannot allocate memory");
  std::uint8_t* start = static_cast<std::uint8_t*>(memory) + (room - image.size()) / 8 * 8;
  std::copy(image.begin(), image.end(), start);
  open_chip(request, start);
}

void Host::Release::operator()(CUpti_Profiler_Host_Object* object) const {
  auto call = PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, pHostObject);
  call.pHostObject = object;
  CUPTI_TRY(cuptiProfilerHostDeinitialize, &call);
}

std::vector<std::string> Host::supported_chips() {
  auto call = PARAMETERS(CUpti_Profiler_Host_GetSupportedChips_Params, ppChipNames);
  CUPTI_CALL(cuptiProfilerHostGetSupportedChips, &call);
  return {call.ppChipNames, call.ppChipNames + call.numChips};
}

std::vector<CatalogEntry> Host::base_metrics() const {
  std::vector<CatalogEntry> entries;
  const bool has_scopes = cupti_api_version() >= 130100;
  for (const auto kind : {MetricKind::counter, MetricKind::ratio, MetricKind::throughput}) {
    auto call = PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, numMetrics);
    call.pHostObject = object_.get();
    call.metricType = static_cast<CUpti_MetricType>(kind);
    CUPTI_CALL(cuptiProfilerHostGetBaseMetrics, &call);
    const std::vector<std::string> names(call.ppMetricNames, call.ppMetricNames + call.numMetrics);
    for (const auto& name : names)
      entries.push_back({name, kind, has_scopes && is_device_level(name.c_str())});
  }
  return entries;
}

bool Host::is_device_level(const char* name) const {
  // The layout from CUPTI 13.1, spelt out so that a build with older headers can ask too.
  struct PropertiesWithScope {
    std::size_t structSize;
    void* pPriv;
    CUpti_Profiler_Host_Object* pHostObject;
    const char* pMetricName;
    const char* pDescription;
    const char* pHwUnit;
    const char* pDimUnit;
    CUpti_MetricType metricType;
    int scope;
  };
  constexpr int kDeviceScope = 1;
  auto call = PARAMETERS(PropertiesWithScope, scope);
  call.pHostObject = object_.get();
  call.pMetricName = name;
  auto* parameters = reinterpret_cast<CUpti_Profiler_Host_GetMetricProperties_Params*>(&call);
  return CUPTI_TRY(cuptiProfilerHostGetMetricProperties, parameters) == CUPTI_SUCCESS &&
         call.scope == kDeviceScope;
}

std::vector<std::string> Host::suffixes(const CatalogEntry& entry) const {
  auto call = PARAMETERS(CUpti_Profiler_Host_GetSubMetrics_Params, ppSubMetrics);
  call.pHostObject = object_.get();
  call.metricType = static_cast<CUpti_MetricType>(entry.kind);
  call.pMetricName = entry.base.c_str();
  // CUPTI 12.6 lists some metrics that it then does not know.
  if (CUPTI_TRY(cuptiProfilerHostGetSubMetrics, &call) != CUPTI_SUCCESS) return {};
  return {call.ppSubMetrics, call.ppSubMetrics + call.numOfSubmetrics};
}

int Host::configure() {
  auto add = PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, numMetrics);
  add.pHostObject = object_.get();
  add.ppMetricNames = name_pointers_.data();
  add.numMetrics = name_pointers_.size();
  CUPTI_CALL(cuptiProfilerHostConfigAddMetrics, &add);

  auto size = PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, configImageSize);
  size.pHostObject = object_.get();
  CUPTI_CALL(cuptiProfilerHostGetConfigImageSize, &size);
  config_image_.resize(size.configImageSize);

  auto image = PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, pConfigImage);
  image.pHostObject = object_.get();
  image.configImageSize = config_image_.size();
  image.pConfigImage = config_image_.data();
  CUPTI_CALL(cuptiProfilerHostGetConfigImage, &image);

  auto passes = PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, numOfPasses);
  passes.configImageSize = config_image_.size();
  passes.pConfigImage = config_image_.data();
  CUPTI_CALL(cuptiProfilerHostGetNumOfPasses, &passes);
  passes_ = static_cast<int>(passes.numOfPasses);
  return passes_;
}

std::optional<std::pair<std::string, std::string>> Host::describe(const char* name) const {
  auto call = PARAMETERS(CUpti_Profiler_Host_GetMetricProperties_Params, metricType);
  call.pHostObject = object_.get();
  call.pMetricName = name;
  if (CUPTI_TRY(cuptiProfilerHostGetMetricProperties, &call) != CUPTI_SUCCESS) return {};
  return std::pair<std::string, std::string>(call.pDimUnit == nullptr ? "" : call.pDimUnit,
                                             call.pDescription == nullptr ? "" : call.pDescription);
}

std::vector<std::string> Host::units() const {
  std::vector<std::string> result;
  for (const char* name : name_pointers_) {
    const auto described = describe(name);
    result.push_back(described ? described->first : "");
  }
  return result;
}

Values Host::evaluate(const Bytes& counter_data, std::size_t range, std::size_t first_metric) {
  std::vector<double> values(name_pointers_.size() - first_metric);
  auto call = PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, pMetricValues);
  call.pHostObject = object_.get();
  call.pCounterDataImage = counter_data.data();
  call.counterDataImageSize = counter_data.size();
  call.rangeIndex = range;
  call.ppMetricNames = name_pointers_.data() + first_metric;
  call.numMetrics = values.size();
  call.pMetricValues = values.data();
  CUPTI_CALL(cuptiProfilerHostEvaluateToGpuValues, &call);

  // A metric whose counters are not all in the image reads NaN.
  Values known;
  known.reserve(values.size());
  for (const double value : values)
    known.push_back(std::isfinite(value) ? std::optional(value) : std::nullopt);
  return known;
}

}  // namespace metric_bisect::gpu
