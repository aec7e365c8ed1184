#include "process/interrupt.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace metric_bisect {
namespace {

std::atomic<int> event{-1};

void note_interrupt(int /*signal*/) {
  const int saved = errno;
  eventfd_write(event, 1);
  errno = saved;
}

}  // namespace

void catch_interrupts() {
  if (event >= 0) return;
  event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  struct sigaction action {};
  action.sa_handler = note_interrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Under nohup a hang-up stays ignored.
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

void throw_if_interrupted() {
  pollfd watched{event, POLLIN, 0};
  if (poll(&watched, 1, 0) > 0) throw Interrupted();
}

int interrupt_descriptor() { return event; }

}  // namespace metric_bisect
