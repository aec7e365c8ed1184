#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/strings.h"
#include "process/guard.h"
#include "process/piped_input.h"

namespace metric_bisect {

// The processor time that a process and its living descendants have used, with that of the children which
// they have waited for.
double cpu_seconds_under(pid_t root);

struct Command {
  Strings words;
  std::map<std::string, std::string> environment;  // on top of this process's own
  std::string input_path;                          // with none, its stdin is empty
};

struct Ending {
  enum class Kind {
    exited,
    signalled,
    timed_out,
    stalled,  // it made no progress for too long
    stopped,  // on purpose, once it had done what was wanted
  };
  Kind kind = Kind::exited;
  int code = 0;  // the exit status or the signal

  bool succeeded() const { return kind == Kind::stopped || (kind == Kind::exited && code == 0); }
};

enum class Stream { output, errors };
using StreamSink = std::function<void(Stream, std::string_view)>;

// A running program. Destroying it ends the program and all that it started.
class Child {
 public:
  // With `takes_input`, its stdin is what send() is given.
  explicit Child(const Command& command, bool takes_input = false);

  // Gives it bytes for its stdin, once it has read any earlier ones.
  void send(std::string bytes) { unsent_ = std::move(bytes); }

  // Waits a moment for something to happen, and passes what the program printed to `sink`. Gives the ending
  // once the program has ended. Throws Interrupted.
  std::optional<Ending> advance(const StreamSink& sink);

  // Set once the program itself has ended. Workers that it left running may still be waited for.
  const std::optional<Ending>& own_ending() const { return own_ending_; }

  // The processor time of the program and all that it started.
  double cpu_seconds() const;

 private:
  bool read_from(Stream stream, const StreamSink& sink);
  Ending receive_ending();

  std::optional<Guard> guard_;
  // Closed before the guard is waited for, so that nothing stays blocked on them.
  Descriptor input_;
  std::array<Descriptor, 2> outputs_;  // by stream
  std::string unsent_;
  std::optional<InputFeeder> feeder_;
  std::optional<Ending> own_ending_;
};

}  // namespace metric_bisect
