#include "gpu/inject/host_trace.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/guarded.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

// Bounds the memory of a process that has ranges and never starts CUDA, or whose file cannot be written.
constexpr std::size_t kMostUnsentRecords = 1'000'000;

struct HostTrace {
  std::vector<HostRecord> unsent;
  std::map<NvtxRange, std::uint32_t> places_of_names;
  std::unordered_map<const char*, std::uint32_t> places_of_calls;
  std::vector<NvtxRange> unsent_names;
  std::uint32_t ranges = 0;

  std::uint32_t place_of(const NvtxRange& name) {
    const auto [entry, is_new] =
        places_of_names.try_emplace(name, static_cast<std::uint32_t>(places_of_names.size()));
    if (is_new) unsent_names.push_back(name);
    return entry->second;
  }

  void add(const HostRecord& record) {
    if (unsent.size() < kMostUnsentRecords) unsent.push_back(record);
  }
};

std::atomic<bool> has_cuptis_clock{false};
// The child of a process that uses CUDA cannot, and may have inherited a lock that nobody will release.
std::atomic<bool> is_child_of_cuda{false};
thread_local std::uint32_t own_thread_id = 0;

Guarded<HostTrace>& host_trace() {
  static auto* const state = [] {
    ::pthread_atfork(nullptr, nullptr, [] {
      is_child_of_cuda = is_child_of_cuda || has_cuptis_clock;
      own_thread_id = 0;
      // Before CUDA starts, only NVTX takes the lock, inside its own, which is held across a fork.
      if (!is_child_of_cuda) host_trace().lock()->unsent.clear();
    });
    return new Guarded<HostTrace>;
  }();
  return *state;
}

std::uint32_t thread_id() {
  if (own_thread_id == 0) own_thread_id = static_cast<std::uint32_t>(::syscall(SYS_gettid));
  return own_thread_id;
}

std::uint64_t system_time() {
  return static_cast<std::uint64_t>(
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
}

// CUPTI's clock is the system's on Linux, and another one under WSL.
std::uint64_t cuptis_time() {
  std::uint64_t now = 0;
  CUPTI_TRY(cuptiGetTimestamp, &now);
  return now;
}

std::uint64_t host_time() { return has_cuptis_clock ? cuptis_time() : system_time(); }

}  // namespace

bool times_the_host() {
  static const bool is_wanted = std::getenv(kTimelineVariable) != nullptr;
  return is_wanted && !is_child_of_cuda;
}

void start_host_trace() {
  if (!times_the_host()) return;
  const std::uint64_t offset = cuptis_time() - system_time();
  const auto trace = host_trace().lock();
  for (HostRecord& record : trace->unsent) record.end = record.start += offset;
  has_cuptis_clock = true;
}

AtExit time_call(const char* name, std::uint32_t call) {
  return AtExit::run([name, call, start = host_time()](CUresult /*result*/) {
    const std::uint64_t end = host_time();
    const auto trace = host_trace().lock();
    const auto [place, is_new] = trace->places_of_calls.try_emplace(name);
    if (is_new) place->second = trace->place_of({.name = name});
    trace->add({start, end, call, place->second, thread_id(), HostRecord::Kind::call});
  });
}

std::uint32_t time_range(const NvtxRange& range, HostRecord::Kind kind) {
  if (!times_the_host()) return 0;
  const std::uint64_t now = host_time();
  const auto trace = host_trace().lock();
  trace->add({now, now, ++trace->ranges, trace->place_of(range), thread_id(), kind});
  return trace->ranges;
}

void end_timed_range(std::uint32_t number) {
  if (!times_the_host()) return;
  const std::uint64_t now = host_time();
  host_trace().lock()->add({now, now, number, 0, thread_id(), HostRecord::Kind::range_ended});
}

void flush_host_trace() {
  if (!times_the_host()) return;
  const auto trace = host_trace().lock();
  // What the records point to goes first, in case the process dies in between.
  if (!trace->unsent_names.empty()) send({.host_names = std::exchange(trace->unsent_names, {})});
  if (!trace->unsent.empty()) send_trace(trace->unsent);
  trace->unsent.clear();
}

}  // namespace metric_bisect::gpu
