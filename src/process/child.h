#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "process/guard.h"

namespace metric_bisect {

struct Command {
  Strings words;
  std::map<std::string, std::string> environment;  // on top of the driver's own
};

struct Ending {
  enum class Kind { exited, signalled, timed_out };
  Kind kind = Kind::exited;
  int code = 0;  // the exit status or the signal

  bool succeeded() const { return kind == Kind::exited && code == 0; }
};

using Clock = std::chrono::steady_clock;
using OutputSink = std::function<void(std::string_view)>;

Clock::time_point deadline_after(double seconds);
double seconds_since(Clock::time_point start);

// A running program. Destroying it ends the program and all that it started.
class Child {
 public:
  // Without `takes_input`, its stdin is empty.
  explicit Child(const Command& command, bool takes_input = false);

  // Gives it bytes for its stdin, once it has read any earlier ones.
  void send(std::string bytes) { unsent_ = std::move(bytes); }
  // Waits for something to happen, and passes any stdout and stderr to `sink`. Gives the ending once the
  // program has ended or the deadline has passed. Throws Interrupted.
  std::optional<Ending> advance(Clock::time_point deadline, const OutputSink& sink);

 private:
  bool read_output(const OutputSink& sink);
  Ending finish(const OutputSink& sink);

  std::optional<Guard> guard_;
  // Closed before the guard is waited for, so that nothing stays blocked on them.
  Descriptor input_;
  Descriptor output_;
  std::string unsent_;
};

}  // namespace metric_bisect
