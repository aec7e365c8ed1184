// The work on one GPU that is not being recorded. A recorded launch needs the GPU to itself, but waiting for
// other work is safe only if that work ends by itself. It may be waiting for the very thread that would wait
// for it, so each wait here has an end.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "gpu/inject/driver_objects.h"
#include "gpu/inject/guarded.h"

namespace metric_bisect::gpu {

// Threads may share it.
class PendingWork {
 public:
  // Counts a driver call, from its entry to its exit, that may be putting work on the GPU.
  class Call {
   public:
    Call() = default;
    explicit Call(PendingWork& work) : work_(&work) { ++work.calls_; }

   private:
    struct Leave {
      void operator()(PendingWork* work) const { --work->calls_; }
    };
    std::unique_ptr<PendingWork, Leave> work_;
  };

  // After the launch has gone into its stream.
  void add(const Launch& launch);
  // For work that ends by itself, such as a copy.
  void add_finite(CUcontext context);

  // False if it gave up, which it then does at once until that work has ended.
  bool wait(const Place& place);
  // The same without the work that ends by itself, and so with no call that could spoil a capture.
  bool wait_for_markers(const Place& place);
  // Whether all that might wait for the host has ended.
  bool has_ended();
  // For a context that is about to go.
  void forget(CUcontext context);

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    Marker marker;
    std::optional<std::uint64_t> stream;
    std::optional<Clock::duration> patience;  // with none, it depends on who is waiting
  };
  struct State {
    std::vector<Entry> entries;
    std::size_t size_for_next_sweep = 0;
    std::set<CUcontext> busy_contexts;
  };

  static bool sweep(State& state);
  static Clock::duration patience_of(const State& state, std::optional<std::uint64_t> own_stream);

  Guarded<State> state_;
  std::atomic<int> calls_{0};
  std::atomic<bool> gave_up_on_calls_{false};
};

}  // namespace metric_bisect::gpu
