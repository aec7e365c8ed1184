// What the driver and the profiler core say to each other, as one line a message. Both sides come
// from one build, so this is no public format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/catalog.h"

namespace metric_bisect {

// The path of the libcupti to load.
constexpr const char* kCuptiVariable = "METRIC_BISECT_LIBCUPTI";
// For the injected library: the file with its request, and the folder for each process's replies.
constexpr const char* kRequestVariable = "METRIC_BISECT_REQUEST";
constexpr const char* kRepliesVariable = "METRIC_BISECT_REPLIES";

enum class Operation {
  list_chips,
  list_metrics,
  list_suffixed_metrics,
  survey_devices,
  read_availability,
  check_image,
  configure,
  collect,
  trace,
};

struct WorkerRequest {
  Operation operation = Operation::configure;
  std::string chip;
  std::string image_path;
  bool sampling = false;
  std::vector<std::string> metrics;
  // Which of a program's launches to profile. A negative count means all.
  std::string kernel_pattern;
  std::int64_t launch_skip = 0;
  std::int64_t launch_count = -1;
};

struct DeviceFacts {
  std::string name;
  std::string chip;
  int capability = 0;   // 90 for 9.0
  std::string refusal;  // why CUPTI will not profile it; empty if it will
};

struct LaunchRecord {
  std::string kernel;
  int device = 0;
  std::string grid;
  std::string block;
  std::vector<std::optional<double>> values;  // in the request's order
};

struct KernelSummary {
  std::string name;
  std::uint64_t calls = 0;
  double seconds = 0;
};

struct WorkerReply {
  std::string error;  // text for the rules; empty on success
  std::string cupti_version;
  std::string cupti_path;
  std::string nvperf_path;
  int driver_cuda_version = 0;  // 13000 for 13.0
  int passes = 0;
  std::vector<std::string> names;
  std::vector<CatalogEntry> catalog;
  Catalog::Suffixes suffixes;
  std::vector<DeviceFacts> devices;
  std::string image;  // hexadecimal
  std::vector<std::string> units;
  std::vector<LaunchRecord> launches;
  std::vector<KernelSummary> kernels;
  std::string entering_kernel;  // sent before a launch, in case the process dies in it
  std::uint64_t graph_launches = 0;
};

// Each encodes to one line, with its newline.
std::string encode(const WorkerRequest& request);
std::string encode(const WorkerReply& reply);
std::optional<WorkerRequest> decode_request(std::string_view line);
// Nothing for a line that is not a reply, such as a library's own output.
std::optional<WorkerReply> decode_reply(std::string_view line);

}  // namespace metric_bisect
