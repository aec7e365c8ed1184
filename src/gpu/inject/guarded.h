// State that threads share. It can be reached only through an Access, which holds its lock.
#pragma once

#include <mutex>

namespace metric_bisect::gpu {

template <class State>
class Guarded {
 public:
  class Access {
   public:
    Access() = default;

    explicit operator bool() const { return lock_.owns_lock(); }
    State* operator->() const { return state_; }
    State& operator*() const { return *state_; }

   private:
    friend Guarded;
    Access(State& state, std::unique_lock<std::mutex> lock)
        : state_(lock ? &state : nullptr), lock_(std::move(lock)) {}

    State* state_ = nullptr;
    std::unique_lock<std::mutex> lock_;
  };

  template <class... Arguments>
  explicit Guarded(Arguments&&... arguments) : state_(std::forward<Arguments>(arguments)...) {}

  Access lock() { return {state_, std::unique_lock(mutex_)}; }

  // This gives an empty Access where another thread keeps the state.
  Access try_lock() { return {state_, std::unique_lock(mutex_, std::try_to_lock)}; }

 private:
  std::mutex mutex_;
  State state_;
};

}  // namespace metric_bisect::gpu
