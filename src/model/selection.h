// Which of a program's launches are profiled, and how the passes that their metrics need are made.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/enum_names.h"

namespace metric_bisect {

// The kernels of NCCL and NVSHMEM wait for peers, and so hang when each must finish alone.
constexpr const char* kOverlappingKernels = R"(^(?:void )?(?:\w+::)*(?:nccl|nvshmem)|_on_stream_kernel)";

// The filters apply in the order of the fields. Each process counts its own launches.
struct Selection {
  bool profile_from_start = true;
  Strings nvtx_include;
  std::string kernel;       // a pattern that the name must match
  std::string skip_kernel;  // and one that it must not
  std::int64_t launch_skip = 0;
  std::optional<std::int64_t> per_kernel;  // launches of each kernel and shape
  std::optional<std::int64_t> launch_count;
  bool kill = false;  // end the program once launch_count is reached

  bool has_counts() const { return launch_skip != 0 || launch_count; }
  bool operator==(const Selection&) const = default;
};

// As metric-bisect's own options.
Strings selection_words(const Selection& selection);

enum class Replay {
  automatic,
  kernel,       // each launch is repeated once for each pass, with its memory put back
  application,  // the program runs once for each pass
  rotate,       // a kernel's launches take the passes in turn
};

constexpr auto kReplayNames = enum_names<Replay>({{Replay::automatic, "auto"},
                                                  {Replay::kernel, "kernel"},
                                                  {Replay::application, "application"},
                                                  {Replay::rotate, "rotate"}});

}  // namespace metric_bisect
