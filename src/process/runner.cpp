#include "process/runner.h"

#include <fmt/format.h>
#include <poll.h>

#include <csignal>

#include "base/installation.h"
#include "process/interrupt.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kTailBytes = 4096;
constexpr std::string_view kStartMark = "@metric-bisect-start";
constexpr std::string_view kEndMark = "@metric-bisect-end ";
constexpr int kLaunchAttempts = 4;
constexpr int kRetryPauseMilliseconds = 250;
constexpr int kShellSignalBase = 128;

void keep_tail(std::string& tail, std::string_view bytes) {
  tail += bytes.substr(bytes.size() - std::min(bytes.size(), kTailBytes));
  tail.erase(0, tail.size() - std::min(tail.size(), kTailBytes));
}

// The marks tell the command's time and status from the scheduler's. A scheduler that cancels a job may
// reach the command before this shell, so the shell waits for its own turn.
std::string marked_script(const Command& command) {
  std::string script;
  for (const auto& [name, value] : command.environment)
    script += fmt::format("export {}={}\n", name, shell_quote(value));
  return script + fmt::format(
                      "echo {}\n{} </dev/null 2>&1\nstatus=$?\ncase $status in 137 | 143) sleep 2 ;; "
                      "esac\necho\necho {}$status\n",
                      kStartMark, shell_join(command.words), kEndMark);
}

Finished run_here(const Command& command, double timeout_seconds, const OutputSink& sink) {
  Finished finished;
  const auto start = Clock::now();
  const auto deadline = deadline_after(timeout_seconds);
  Child child(command);
  std::optional<Ending> ending;
  while (!ending) {
    ending = child.advance(deadline, [&](std::string_view bytes) {
      keep_tail(finished.tail, bytes);
      sink(bytes);
    });
  }
  finished.ending = *ending;
  finished.seconds = seconds_since(start);
  return finished;
}

}  // namespace

Ending seen_through_shell(Ending ending) {
  const int number = ending.code - kShellSignalBase;
  if (ending.kind != Ending::Kind::exited || number <= 0 || number > SIGSYS) return ending;
  return {.kind = Ending::Kind::signalled, .code = number};
}

void retry_launch(const std::function<void()>& attempt) {
  for (int attempts = 1;; ++attempts) {
    try {
      attempt();
      return;
    } catch (const LauncherFailed&) {
      if (attempts == kLaunchAttempts) throw;
      pollfd interrupt{interrupt_descriptor(), POLLIN, 0};
      poll(&interrupt, 1, kRetryPauseMilliseconds << attempts);
    }
  }
}

Scratch& Runner::scratch() {
  const std::scoped_lock lock(making_scratch_);
  if (!scratch_) {
    const std::string chosen = uses_launcher() ? "." : environment_variable("TMPDIR");
    scratch_ = std::make_unique<Scratch>(chosen.empty() ? "/tmp" : chosen);
  }
  return *scratch_;
}

Finished Runner::run(const Command& command, double timeout_seconds, const OutputSink& sink) {
  throw_if_interrupted();
  return uses_launcher() ? launch(command, timeout_seconds, sink) : run_here(command, timeout_seconds, sink);
}

Finished Runner::launch(const Command& command, double timeout_seconds, const OutputSink& sink) {
  const ScratchFolder folder(scratch());
  const std::string script = folder.write("probe.sh", marked_script(command));
  Child child({.words = {"/bin/sh", "-c", fmt::format("{} /bin/sh {}", launcher_, shell_quote(script))}});

  std::string tail;
  std::optional<Clock::time_point> start;
  auto deadline = Clock::time_point::max();
  const auto take = [&](std::string_view bytes) {
    if (start) {
      keep_tail(tail, bytes);
      sink(bytes);
      return;
    }
    const std::string queued = tail + std::string(bytes);
    const std::size_t mark = queued.find(kStartMark);
    tail.clear();
    keep_tail(tail, mark == std::string::npos ? queued : queued.substr(mark + kStartMark.size()));
    if (mark == std::string::npos) return;
    start = Clock::now();
    deadline = deadline_after(timeout_seconds);
    sink(std::string_view(queued).substr(mark + kStartMark.size()));
  };
  std::optional<Ending> ending;
  bool command_ended = false;
  while (!ending) {
    ending = child.advance(deadline, take);
    // The scheduler's own clean-up is no more the command's time than its queue is.
    if (!command_ended && start && contains(tail, kEndMark)) {
      command_ended = true;
      deadline = Clock::time_point::max();
    }
  }

  const double seconds = start ? seconds_since(*start) : 0;
  if (ending->kind == Ending::Kind::timed_out) return {*ending, seconds, tail};
  const std::size_t mark = tail.rfind(kEndMark);
  const Strings after =
      mark == std::string::npos ? Strings{} : split(tail.substr(mark + kEndMark.size()), "\r\n");
  const auto status = after.empty() ? std::nullopt : parse_integer(after.front());
  if (!status) {
    const Strings lines = split(tail, "\r\n");
    throw LauncherFailed(fmt::format(
        "the launcher did not run a probe to its end ({}). Check that `{} true` works and that its nodes see "
        "this folder",
        lines.empty() ? fmt::format("status {}", ending->code) : clip(printable(lines.back()), 300),
        launcher_));
  }
  return {seen_through_shell({.code = static_cast<int>(*status)}), seconds, tail.substr(0, mark)};
}

}  // namespace metric_bisect
