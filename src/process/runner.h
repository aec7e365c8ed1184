#pragma once

#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

#include "process/child.h"
#include "process/scratch.h"

namespace metric_bisect {

// The scheduler did not run a command to its end, time after time. That says nothing about the command.
class LauncherFailed : public std::runtime_error {
 public:
  LauncherFailed(const std::string& what, bool may_pass)
      : std::runtime_error(what), may_pass_next_time(may_pass) {}

  bool may_pass_next_time;
};

struct Finished {
  Ending ending;
  double seconds = 0;               // without time in a queue
  std::string tail;                 // the last of its output
  bool workers_were_ended = false;  // the program had left them running, and they were idle or out of time
};

using OutputSink = std::function<void(std::string_view)>;

// Any of these may be empty.
struct Watch {
  OutputSink on_lines;   // stdout and stderr together, changing from one to the other only between lines
  StreamSink on_stream;  // each by itself
  // Asked many times a second. True ends the command, which then counts as having succeeded.
  std::function<bool()> should_stop;

  // Called on an interrupt, while the command still runs.
  std::function<void()> before_interrupt;
  // With a patience, a command is ended once it has made no progress for that many seconds. It makes progress
  // when it prints, or when this count changes.
  std::function<std::uint64_t()> progress;
  double patience = 0;
  bool work_is_progress =
      false;  // using a processor counts too. A launcher hides that, so there is no limit.
  // Otherwise the workers of a command that has failed get only a moment.
  bool awaits_workers_of_failure = false;
  // True once the command has said that its program has ended, and that it only waits for that program's
  // workers.
  std::function<bool()> has_only_workers;
};

// Runs commands to their end, here or through a launcher such as srun. Threads may share it. Every process
// that a probe needs is started here, so a test can put a fake machine in its place.
class Runner {
 public:
  // The launcher is shell text that a command is appended to. Empty runs commands here.
  // With `runs_elsewhere`, the commands' files go where other machines can see them.
  explicit Runner(std::string launcher = {}, bool runs_elsewhere = false)
      : launcher_(std::move(launcher)), runs_elsewhere_(runs_elsewhere || !launcher_.empty()) {}
  virtual ~Runner() = default;

  // Throws Interrupted or LauncherFailed.
  virtual Finished run(const Command& command, double timeout_seconds, const Watch& watch);
  bool uses_launcher() const { return !launcher_.empty(); }
  Scratch& scratch();
  // As Scratch::require_usable, if there is one yet.
  void require_usable_scratch();

 private:
  Finished launch(const Command& command, double timeout_seconds, const Watch& watch);

  std::string launcher_;
  bool runs_elsewhere_;
  std::mutex making_scratch_;
  std::shared_ptr<Scratch> scratch_;
};

// A shell reports a child's death by signal as an exit status above 128.
Ending seen_through_shell(Ending ending);

// Whether any run so far had workers that were waited for, and then had to be ended.
bool has_ended_workers();

// Calls `attempt` again when it throws LauncherFailed, a few times. Each attempt must start afresh.
void retry_launch(const std::function<void()>& attempt);

}  // namespace metric_bisect
