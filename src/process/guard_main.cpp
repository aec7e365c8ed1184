#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "process/guard_protocol.h"

namespace metric_bisect {
namespace {

using Clock = std::chrono::steady_clock;
// Long enough for a profiler to release the GPU, and for a launcher to cancel its job.
constexpr auto kGrace = std::chrono::milliseconds(1000);
// A process that is stuck in the driver, or that changed its user, cannot be ended.
constexpr auto kPatience = std::chrono::seconds(10);
constexpr auto kPause = std::chrono::milliseconds(5);

// Returns whether any child is left.
bool reap() {
  pid_t reaped = 0;
  while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  return reaped == 0;
}

// Orphans become this process's children too. A child's id cannot be reused before it is reaped.
std::vector<pid_t> own_children() {
  std::vector<pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto process = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (process <= 0) continue;
    std::ifstream file(entry->path() / "stat");
    std::string line;
    std::getline(file, line, '\0');
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (fields >> state >> parent && parent == getpid()) children.push_back(process);
  }
  return children;
}

// Repeating this reaches those that left the group.
void kill_children(int signal = SIGKILL) {
  for (const pid_t child : own_children()) {
    kill(-child, signal);
    kill(child, signal);
  }
}

// Waits for a child to end. False if the guard is told to finish instead.
bool awaits_children(int lifeline, int arrivals) {
  std::array<pollfd, 2> watched{{{lifeline, POLLIN, 0}, {arrivals, POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), -1) < 0) return true;
  if (watched[0].revents != 0) return false;
  signalfd_siginfo arrived{};
  return read(arrivals, &arrived, sizeof arrived) <= 0 || arrived.ssi_signo == SIGCHLD;
}

// The main process decides how long they are given.
void wait_for_workers(int lifeline, int arrivals) {
  while (reap() && awaits_children(lifeline, arrivals)) {
  }
}

// The processes have been sent SIGTERM.
void end_descendants() {
  const auto start = Clock::now();
  while (reap() && Clock::now() - start < kPatience) {
    if (Clock::now() - start > kGrace) kill_children();
    std::this_thread::sleep_for(kPause);
  }
}

[[noreturn]] void become_program(char** words) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  for (; std::string_view(*words) != "--"; ++words) putenv(*words);
  execvp(words[1], words + 1);
  const int error = errno;
  std::fprintf(stderr, "cannot run %s: %s\n", words[1], std::strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

// Gives its wait status, and leaves it unreaped.
std::optional<int> report_if_ended(pid_t program, int lifeline) {
  for (;;) {
    siginfo_t child{};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0) return std::nullopt;
    if (child.si_pid == program) {
      const int status = child.si_code == CLD_EXITED ? W_EXITCODE(child.si_status, 0) : child.si_status;
      send(lifeline, &status, sizeof status, MSG_NOSIGNAL);
      return status;
    }
    waitpid(child.si_pid, nullptr, 0);
  }
}

int guard(int lifeline, const sigset_t& signals, char** words) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const int arrivals = signalfd(-1, &signals, SFD_CLOEXEC);
  const pid_t program = fork();
  if (program == 0) become_program(words);
  if (program < 0) return 1;
  setpgid(program, program);
  std::optional<int> status;
  while (!(status = report_if_ended(program, lifeline)) && awaits_children(lifeline, arrivals)) {
  }
  if (status) {
    wait_for_workers(lifeline, arrivals);
    if (reap()) kill_children(SIGTERM);
  } else {
    // The program is not reaped yet, so its group's id is still its own.
    kill(-program, SIGTERM);
  }
  shutdown(lifeline, SHUT_WR);
  end_descendants();
  return 0;
}

// Either of the two may be killed, and the other still cleans up: the inner one has the lifeline, and the
// outer one inherits whatever the inner one leaves.
int guard_in_two(int lifeline, const sigset_t& signals, char** words) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t inner = fork();
  if (inner == 0) return guard(lifeline, signals, words);
  if (inner < 0) return 1;
  close(lifeline);
  int status = 0;
  while (waitpid(inner, &status, 0) < 0 && errno == EINTR) {
  }
  for (const auto start = Clock::now(); WIFSIGNALED(status) && reap() && Clock::now() - start < kPatience;) {
    kill_children();
    std::this_thread::sleep_for(kPause);
  }
  return 0;
}

int remove_when_released(int lifeline, const char* folder) {
  char unused = 0;
  while (read(lifeline, &unused, 1) < 0 && errno == EINTR) {
  }
  // A child that is being ended may still add a file.
  const auto start = Clock::now();
  std::error_code error;
  while (std::filesystem::remove_all(folder, error), error && Clock::now() - start < kPatience) {
    std::this_thread::sleep_for(kPause);
  }
  return 0;
}

}  // namespace
}  // namespace metric_bisect

int main(int count, char** words) {
  if (count < 4) {
    std::fputs("This is a helper of metric-bisect. Run metric-bisect instead.\n", stderr);
    return 2;
  }
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  const auto lifeline = static_cast<int>(std::strtol(words[1], nullptr, 10));
  fcntl(lifeline, F_SETFD, FD_CLOEXEC);
  if (std::string_view(words[2]) == metric_bisect::kJanitorFlag) {
    return metric_bisect::remove_when_released(lifeline, words[3]);
  }
  return metric_bisect::guard_in_two(lifeline, signals, words + 2);
}
