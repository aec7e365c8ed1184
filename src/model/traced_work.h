// What the activity trace tells of a program. The injected library writes it, and the main process reads it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "base/enum_names.h"
#include "model/launches.h"
#include "model/nvtx_filter.h"

namespace metric_bisect {

enum class WorkKind { kernel, copy, memset };
constexpr auto kWorkKindNames = enum_names<WorkKind>(
    {{WorkKind::kernel, "kernel"}, {WorkKind::copy, "copy"}, {WorkKind::memset, "memset"}});

// What many launches, or many copies, have in common.
struct TracedWork {
  WorkKind kind = WorkKind::kernel;
  std::string name;
  int device = 0;
  double peak_bandwidth = 0;  // of the device's memory, in bytes a second. 0 if it is not known.

  // Of a kernel.
  Shape shape{};
  int registers = 0;
  std::uint64_t shared_memory = 0;
  std::optional<double> occupancy;  // in percent
  std::string occupancy_limiter;
  bool launches_kernels = false;  // its code can launch kernels or graphs, which no trace sees
};

// cudaProfilerStart and cudaProfilerStop.
enum class ProfilerCall { none, start, stop };

// Where in the program a call was made.
struct TracedScope {
  OpenRanges ranges;
  ProfilerCall last_call = ProfilerCall::none;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const TracedScope&) const = default;
};

// One launch, copy or memset. There may be millions, so a process writes them to its trace file as they are
// in memory.
struct TraceRecord {
  std::uint64_t start = 0;  // in nanoseconds. Both are 0 if it had not ended when the process did.
  std::uint64_t end = 0;
  std::uint64_t bytes = 0;
  std::uint32_t call = 0;   // the number of the call that made it, which all the nodes of a graph share
  std::uint32_t work = 0;   // a place in its process's list of TracedWork
  std::uint32_t scope = 0;  // and in that of TracedScope
  std::uint32_t stream = 0;
  std::uint64_t graph_node = 0;  // 0 outside a graph

  bool has_ended() const { return end != 0 && end >= start; }
};
static_assert(std::has_unique_object_representations_v<TraceRecord>);

// What a thread of the program did, for a timeline. A range has two records, so that one is there even if it
// never ends.
struct HostRecord {
  enum class Kind : std::uint32_t { call, range_pushed, range_started, range_ended };

  std::uint64_t start = 0;  // on the clock of TraceRecord
  std::uint64_t end = 0;
  std::uint32_t number = 0;  // CUPTI's for a call, and our own for a range
  std::uint32_t name = 0;    // a place in its process's list of names. A call's has no domain.
  std::uint32_t thread = 0;
  Kind kind = Kind::call;
};
static_assert(std::has_unique_object_representations_v<HostRecord>);

}  // namespace metric_bisect
