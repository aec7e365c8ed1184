// The streams and contexts that launch calls are using. The collector still uses a stream at the exit of the
// call, when the call's work may have run and told another thread to destroy that stream. So that thread
// waits.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "gpu/inject/launch.h"

namespace metric_bisect::gpu {

// Threads may share it.
class PlacesInUse {
 public:
  // The place is in use for as long as the result lasts.
  std::shared_ptr<void> use(const Place& place) {
    std::unique_lock lock(mutex_);
    const std::uint64_t number = uses_++;
    places_.emplace(number, place);
    lock.unlock();
    return {nullptr, [this, number](void* /*unused*/) {
              const std::scoped_lock guard(mutex_);
              places_.erase(number);
              has_changed_.notify_all();
            }};
  }

  void wait_until_unused(CUstream stream) {
    wait_for([&](const Place& place) { return place.stream == stream; });
  }

  void wait_until_unused(CUcontext context) {
    wait_for([&](const Place& place) { return place.context == context; });
  }

 private:
  // Later uses are not waited for, since busy threads might never all pause at once.
  template <class Predicate>
  void wait_for(Predicate is_meant) {
    std::unique_lock lock(mutex_);
    has_changed_.wait(lock, [&, next = uses_] {
      return std::none_of(places_.begin(), places_.lower_bound(next),
                          [&](const auto& use) { return is_meant(use.second); });
    });
  }

  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::uint64_t uses_ = 0;
  std::map<std::uint64_t, Place> places_;  // by the number of the use
};

}  // namespace metric_bisect::gpu
