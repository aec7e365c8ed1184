#pragma once

#include <cupti_profiler_host.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/protocol.h"

namespace metric_bisect::gpu {

using Bytes = std::vector<std::uint8_t>;

// CUPTI's configuration stage for one request. It needs no GPU.
class Host {
 public:
  explicit Host(const WorkerRequest& request);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() = default;

  static std::vector<std::string> supported_chips();
  std::vector<CatalogEntry> base_metrics() const;
  std::vector<std::string> suffixes(const CatalogEntry& entry) const;

  // Its unit and its description. Nothing if CUPTI does not know the metric.
  std::optional<std::pair<std::string, std::string>> describe(const char* name) const;

  // Schedules the request's metrics, and returns how many passes they need. The calls below come after it.
  int configure();
  int passes() const { return passes_; }
  const Bytes& config_image() const { return config_image_; }
  std::vector<const char*>& metric_names() { return name_pointers_; }
  std::vector<std::string> units() const;
  // The values of the metrics from `first_metric` on. It needs no configure().
  Values evaluate(const Bytes& counter_data, std::size_t range, std::size_t first_metric = 0);

 private:
  struct Release {
    void operator()(CUpti_Profiler_Host_Object* object) const;
  };

  bool is_device_level(const char* name) const;

  std::vector<std::string> names_;
  std::vector<const char*> name_pointers_;
  Bytes availability_;
  Bytes config_image_;
  int passes_ = 0;
  std::unique_ptr<CUpti_Profiler_Host_Object, Release> object_;
};

// Opens the chip with the image placed just before unreadable memory. The format is not documented, so a
// crash here is how a truncated image shows.
void check_image(const WorkerRequest& request);

}  // namespace metric_bisect::gpu
