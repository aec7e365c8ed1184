#include "gpu/inject/background.h"

#include <chrono>
#include <csignal>
#include <thread>

namespace metric_bisect::gpu {
namespace {

constexpr std::chrono::milliseconds kRound{25};

// A new thread inherits the mask, so the program's signals go to the program's threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

void start_background_thread(std::function<void()> work) {
  const SignalsBlocked blocked;
  std::thread([work = std::move(work)] {
    for (;;) {
      std::this_thread::sleep_for(kRound);
      work();
    }
  }).detach();
}

}  // namespace metric_bisect::gpu
