#include "gpu/inject/pending_work.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "gpu/cupti/devices.h"
#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

using namespace std::chrono_literals;

// Each of these is how long to wait with no work ending at all.
// A peer may be slow, because it is being profiled too.
constexpr auto kPatienceWithPeers = 10s;
// The launch has to follow its own stream's work anyway, so that is most likely just a long kernel.
constexpr auto kPatienceWithOwnStream = 30s;
// The program expects the launch to run beside other streams' work, and may have a deadline for it.
constexpr auto kPatienceWithOthers = 1s;
constexpr auto kPatienceWithCalls = 10s;
constexpr auto kPauseBetweenLooks = 50us;
constexpr std::size_t kFewestEntriesToSweep = 64;

}  // namespace

void PendingWork::add(const Launch& launch) {
  add_finite(launch.place.context);
  // Its kernel has been profiled, and so has been seen to end by itself.
  if (launch.choice == Choice::indifferent) return;
  Entry entry{Marker(launch.place), id_of(launch.place.stream)};
  if (launch.choice == Choice::skipped || launch.may_wait_for_host) entry.patience = kPatienceWithOthers;
  if (launch.choice == Choice::must_overlap) entry.patience = kPatienceWithPeers;
  const auto state = state_.lock();
  state->entries.push_back(std::move(entry));
  if (state->entries.size() >= state->size_for_next_sweep) sweep(*state);
}

void PendingWork::add_finite(CUcontext context) { state_.lock()->busy_contexts.insert(context); }

// True if any work has ended since the last time.
bool PendingWork::sweep(State& state) {
  const auto ended =
      std::erase_if(state.entries, [](const Entry& entry) { return entry.marker.has_passed(); });
  state.size_for_next_sweep = 2 * state.entries.size() + kFewestEntriesToSweep;
  return ended > 0;
}

// Only the first entry of each stream can be running, and any of those may be what the others wait for.
PendingWork::Clock::duration PendingWork::patience_of(const State& state,
                                                      std::optional<std::uint64_t> own_stream) {
  Clock::duration longest{};
  std::set<std::optional<std::uint64_t>> streams;
  for (const Entry& entry : state.entries) {
    if (entry.patience == Clock::duration{}) return {};
    if (!streams.insert(entry.stream).second) continue;
    longest = std::max(longest, entry.patience.value_or(entry.stream == own_stream ? kPatienceWithOwnStream
                                                                                   : kPatienceWithOthers));
  }
  return longest;
}

bool PendingWork::wait_for_markers(const Place& place) {
  for (auto last_progress = Clock::now();; std::this_thread::sleep_for(kPauseBetweenLooks)) {
    // Read first, since a call adds its work before it stops being counted.
    const bool has_calls = calls_ > 0;
    if (!has_calls) gave_up_on_calls_ = false;
    const auto state = state_.lock();
    if (sweep(*state)) last_progress = Clock::now();
    if (state->entries.empty() && !has_calls) return true;
    const auto waited = Clock::now() - last_progress;
    if (state->entries.empty()) {
      if (waited < kPatienceWithCalls && !gave_up_on_calls_) continue;
      gave_up_on_calls_ = true;
      return false;
    }
    if (waited < patience_of(*state, id_of(place.stream))) continue;
    for (Entry& entry : state->entries) entry.patience = Clock::duration{};
    return false;
  }
}

bool PendingWork::wait(const Place& place) {
  if (!wait_for_markers(place)) return false;
  const std::set<CUcontext> busy = std::exchange(state_.lock()->busy_contexts, {});
  for (CUcontext context : busy) {
    const CurrentContext current(context);
    CUDA_CALL(cuCtxSynchronize);
  }
  return true;
}

bool PendingWork::has_ended() {
  const bool has_calls = calls_ > 0;
  const auto state = state_.lock();
  sweep(*state);
  return state->entries.empty() && !has_calls;
}

void PendingWork::forget(CUcontext context) {
  const auto state = state_.lock();
  std::erase_if(state->entries, [&](const Entry& entry) { return entry.marker.context() == context; });
  state->busy_contexts.erase(context);
}

}  // namespace metric_bisect::gpu
