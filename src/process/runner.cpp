#include "process/runner.h"

#include <fmt/format.h>
#include <poll.h>

#include <atomic>
#include <cmath>
#include <csignal>

#include "base/installation.h"
#include "process/interrupt.h"
#include "process/stopwatch.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kTailBytes = 4096;
constexpr std::size_t kLongestHeldLine = 65536;
constexpr double kSecondsBetweenAsking = 0.04;
constexpr double kSecondsBetweenLooks = 1;
// Less than this share of one processor is a runtime's threads waking up, and no work.
constexpr double kLeastBusyShare = 0.05;
// A worker that a program has left behind, and that does nothing for this long, is a server that would never
// end.
constexpr double kPatienceWithWorkers = 20;
// Once one run has left such a server, the next ones will too.
constexpr double kPatienceWithKnownServers = 2;
// The other ranks of a job that has failed may spin for ever, so work is no reason to wait for them.
constexpr double kSecondsForWorkersOfFailure = 1;
std::atomic<bool> has_met_a_server{false};
std::atomic<bool> has_cut_work_short{false};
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
                      "echo {}\n{} <{}\nstatus=$?\ncase $status in 137 | 143) sleep 2 ;; "
                      "esac\necho\necho {}$status\n",
                      kStartMark, shell_join(command.words),
                      shell_quote(command.input_path.empty() ? "/dev/null" : command.input_path), kEndMark);
}

bool awaits_workers(const Child& child, const Watch& watch) {
  return watch.awaits_workers_of_failure || child.own_ending().value_or(Ending{}).succeeded();
}

// Hands a child's output to a Watch, keeps its tail, and says when its time is up.
class Follower {
 public:
  // `child` is null where it is only the launcher of the command.
  Follower(const Watch& watch, double timeout_seconds, const Child* child)
      : watch_(watch), timeout_seconds_(timeout_seconds), child_(child) {}

  void take(Stream stream, std::string_view bytes) {
    has_printed_ = true;
    if (watch_.on_stream) watch_.on_stream(stream, bytes);
    std::string& unfinished = unfinished_.at(static_cast<std::size_t>(stream));
    const std::size_t whole = unfinished.size() > kLongestHeldLine ? bytes.size() : bytes.rfind('\n') + 1;
    if (whole > 0) pass_on(std::exchange(unfinished, {}).append(bytes.substr(0, whole)));
    unfinished += bytes.substr(whole);
  }

  std::optional<Ending> reason_to_end() {
    const double seconds = stopwatch_.read();
    if (seconds - last_asked_ >= kSecondsBetweenAsking && watch_.should_stop) {
      last_asked_ = seconds;
      if (watch_.should_stop()) return Ending{.kind = Ending::Kind::stopped};
    }
    if (child_ != nullptr && child_->own_ending() && !awaits_workers(*child_, watch_)) {
      failed_at_ = failed_at_.value_or(seconds);
      if (seconds - *failed_at_ >= kSecondsForWorkersOfFailure)
        return Ending{.kind = Ending::Kind::timed_out};
    }
    if (has_stalled(seconds)) return Ending{.kind = Ending::Kind::stalled};
    return seconds >= timeout_seconds_ ? std::optional(Ending{.kind = Ending::Kind::timed_out})
                                       : std::nullopt;
  }

  Finished finish(Ending ending) {
    for (std::string& unfinished : unfinished_) {
      if (!unfinished.empty()) pass_on(std::exchange(unfinished, {}) + '\n');
    }
    return {ending, stopwatch_.read(), tail_};
  }

 private:
  bool has_stalled(double seconds) {
    const bool has_only_workers =
        child_ != nullptr && (child_->own_ending() || (watch_.has_only_workers && watch_.has_only_workers()));
    const double patience_with_workers = has_met_a_server ? kPatienceWithKnownServers : kPatienceWithWorkers;
    const double patience = has_only_workers ? patience_with_workers : watch_.patience;
    if (patience <= 0 || seconds - last_look_ < kSecondsBetweenLooks) return false;
    const std::uint64_t count = watch_.progress ? watch_.progress() : 0;
    bool has_worked = false;
    if (watch_.work_is_progress || has_only_workers) {
      if (child_ == nullptr) return false;
      const double cpu_seconds = child_->cpu_seconds();
      has_worked = std::abs(cpu_seconds - last_cpu_seconds_) > kLeastBusyShare * (seconds - last_look_);
      last_cpu_seconds_ = cpu_seconds;
    }
    const bool count_has_changed = std::exchange(last_count_, count) != count;
    if (std::exchange(has_printed_, false) || count_has_changed || has_worked) last_progress_ = seconds;
    last_look_ = seconds;
    if (has_only_workers && !std::exchange(awaits_workers_, true)) last_progress_ = seconds;
    return seconds - last_progress_ >= patience;
  }

  void pass_on(std::string_view lines) {
    keep_tail(tail_, lines);
    if (watch_.on_lines) watch_.on_lines(lines);
  }

  const Watch& watch_;
  double timeout_seconds_;
  const Child* child_;
  Stopwatch stopwatch_;
  std::optional<double> failed_at_;
  double last_look_ = 0;
  double last_progress_ = 0;
  double last_cpu_seconds_ = 0;
  std::uint64_t last_count_ = 0;
  bool has_printed_ = false;
  bool awaits_workers_ = false;
  double last_asked_ = 0;
  std::array<std::string, 2> unfinished_;  // by stream
  std::string tail_;
};

std::optional<Ending> advance(Child& child, const Watch& watch, const StreamSink& sink) {
  try {
    return child.advance(sink);
  } catch (const Interrupted&) {
    if (watch.before_interrupt) watch.before_interrupt();
    throw;
  }
}

Finished run_here(const Command& command, double timeout_seconds, const Watch& watch) {
  Child child(command);
  Follower follower(watch, timeout_seconds, &child);
  std::optional<Ending> ending;
  while (!ending) {
    ending =
        advance(child, watch, [&](Stream stream, std::string_view bytes) { follower.take(stream, bytes); });
    if (!ending) ending = follower.reason_to_end();
    if (ending && ending->kind == Ending::Kind::stalled && watch.has_only_workers && watch.has_only_workers())
      has_met_a_server = true;
    if (ending && child.own_ending() && ending->kind != child.own_ending().value_or(Ending{}).kind) {
      Finished finished = follower.finish(child.own_ending().value_or(Ending{}));
      finished.workers_were_ended = ending->kind != Ending::Kind::stopped;
      if (ending->kind == Ending::Kind::stalled) has_met_a_server = true;
      if (finished.workers_were_ended && awaits_workers(child, watch)) has_cut_work_short = true;
      return finished;
    }
  }
  return follower.finish(*ending);
}

// The rest of the line after the mark, once that line is whole.
std::optional<std::string> line_after(std::string_view mark, const std::string& text) {
  const std::size_t at = text.rfind(mark);
  const std::size_t end = at == std::string::npos ? at : text.find('\n', at);
  if (end == std::string::npos) return std::nullopt;
  return std::string(trim(std::string_view(text).substr(at + mark.size(), end - at - mark.size())));
}

}  // namespace

Ending seen_through_shell(Ending ending) {
  const int number = ending.code - kShellSignalBase;
  if (ending.kind != Ending::Kind::exited || number <= 0 || number > SIGSYS) return ending;
  return {.kind = Ending::Kind::signalled, .code = number};
}

bool has_ended_workers() { return has_cut_work_short; }

void retry_launch(const std::function<void()>& attempt) {
  for (int attempts = 1;; ++attempts) {
    try {
      attempt();
      return;
    } catch (const LauncherFailed& failed) {
      if (attempts == kLaunchAttempts || !failed.may_pass_next_time) throw;
      pollfd interrupt{interrupt_descriptor(), POLLIN, 0};
      poll(&interrupt, 1, kRetryPauseMilliseconds << attempts);
    }
  }
}

Scratch& Runner::scratch() {
  const std::scoped_lock lock(making_scratch_);
  if (!scratch_) scratch_ = std::make_shared<Scratch>(scratch_parent(runs_elsewhere_));
  return *scratch_;
}

void Runner::require_usable_scratch() {
  const std::scoped_lock lock(making_scratch_);
  if (scratch_) scratch_->require_usable();
}

Finished Runner::run(const Command& command, double timeout_seconds, const Watch& watch) {
  throw_if_interrupted();
  return uses_launcher() ? launch(command, timeout_seconds, watch)
                         : run_here(command, timeout_seconds, watch);
}

Finished Runner::launch(const Command& command, double timeout_seconds, const Watch& watch) {
  const ScratchFolder folder(scratch());
  const std::string script = folder.write("probe.sh", marked_script(command));
  Child child({.words = {"/bin/sh", "-c", fmt::format("{} /bin/sh {}", launcher_, shell_quote(script))}});

  // The command's time starts at the first mark. Its errors may overtake that mark, so the latest are held.
  std::optional<Follower> follower;
  std::string output_tail;
  std::string errors_tail;
  const auto take = [&](Stream stream, std::string_view bytes) {
    if (follower) follower->take(stream, bytes.substr(0, bytes.find(kEndMark)));
    if (stream == Stream::errors) return keep_tail(errors_tail, bytes);
    const std::string recent = output_tail + std::string(bytes);
    keep_tail(output_tail, bytes);
    const std::size_t mark = follower ? std::string::npos : recent.find(kStartMark);
    if (mark == std::string::npos) return;
    follower.emplace(watch, timeout_seconds, nullptr);
    follower->take(Stream::errors, errors_tail);
    follower->take(
        Stream::output,
        std::string_view(recent).substr(0, recent.find(kEndMark, mark)).substr(mark + kStartMark.size()));
  };

  std::optional<Ending> ending;
  std::optional<std::string> status_text;
  while (!ending) {
    ending = advance(child, watch, take);
    if (!status_text) status_text = line_after(kEndMark, output_tail);
    // The scheduler's own clean-up is no more the command's time than its queue is.
    if (ending || !follower || status_text) continue;
    if (const auto reason = follower->reason_to_end()) return follower->finish(*reason);
  }

  const auto status = parse_integer(status_text.value_or(""));
  if (!status || !follower) {
    // The same job would meet the same limit, and spend the allocation again.
    if (contains(errors_tail, "DUE TO TIME LIMIT"))
      throw LauncherFailed("the scheduler ended a probe at its time limit. Ask for more time in --launcher",
                           false);
    const Strings lines = split(output_tail + "\n" + errors_tail, "\r\n");
    throw LauncherFailed(fmt::format("the launcher did not run a probe to its end ({}). Check that `{} true` "
                                     "works and that its nodes see "
                                     "this folder",
                                     lines.empty() ? fmt::format("status {}", ending->code)
                                                   : clip(printable(lines.back()), 300),
                                     launcher_),
                         true);
  }
  Finished finished = follower->finish(seen_through_shell({.code = static_cast<int>(*status)}));
  if (const std::size_t mark = finished.tail.rfind(kEndMark); mark != std::string::npos) {
    const std::size_t line_start = finished.tail.rfind('\n', mark) + 1;
    finished.tail.erase(line_start, finished.tail.find('\n', mark) - line_start);
  }
  return finished;
}

}  // namespace metric_bisect
