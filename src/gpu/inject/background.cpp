#include "gpu/inject/background.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>
#include <thread>

namespace metric_bisect::gpu {
namespace {

constexpr std::chrono::milliseconds kRound{25};
// Within the second that the guard allows between SIGTERM and SIGKILL.
constexpr int kMillisecondsToSave = 800;

std::atomic<bool> save_wanted{false};
std::atomic<bool> saved{false};
std::atomic<pid_t> owner{0};

// Only what is safe in a signal handler. The signal's own action is restored on entry.
void wait_for_save(int number) {
  save_wanted = true;
  const timespec millisecond{0, 1'000'000};
  for (int waited = 0; waited < kMillisecondsToSave && !saved && ::getpid() == owner; ++waited)
    ::nanosleep(&millisecond, nullptr);
  ::raise(number);
}

void catch_fatal_signals() {
  for (const int number : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGTERM, SIGINT}) {
    struct sigaction action {};
    if (::sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = wait_for_save;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    ::sigaction(number, &action, nullptr);
  }
}

}  // namespace

void start_caretaker(std::function<void()> look_after, std::function<void()> save) {
  owner = ::getpid();
  // The thread inherits this mask, so the program's signals go to the program's threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([look_after = std::move(look_after), save = std::move(save)] {
    while (!save_wanted) {
      std::this_thread::sleep_for(kRound);
      look_after();
    }
    save();
    saved = true;
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  catch_fatal_signals();
}

}  // namespace metric_bisect::gpu
