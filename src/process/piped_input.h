// What is piped to this process, for a program that runs many times. Each run gets it from the start. A byte
// is taken out of the pipe only once a run has read it, so a program that reads nothing neither waits nor
// uses any up.
#pragma once

#include <string>
#include <utility>

#include "base/descriptor.h"

namespace metric_bisect {

// From now on, a command whose input is this empty file gets the pipe. The file keeps what has been taken out
// of it.
void keep_piped_input_in(const std::string& path);

// For readers that can be given only the file: takes in all that comes until the pipe ends or is quiet for a
// second. It does nothing for any other file.
void read_piped_input_ahead(const std::string& path);

// Passes the piped input on to one run.
class InputFeeder {
 public:
  static bool serves(const std::string& path);

  // `pipe` is the end to write to.
  explicit InputFeeder(Descriptor pipe);

  // What to wait for before feed(), as poll takes it.
  std::pair<int, short> awaited() const;
  void feed();
  // For a pipe that others go on to read. The run has ended, and `far_end` is the one that it read from. This
  // takes out just what the run has read, and copies what else is waiting. False if that may not be all.
  bool settle(int far_end) const;

 private:
  Descriptor pipe_;
  off_t sent_ = 0;
  bool awaits_input_ = false;
};

}  // namespace metric_bisect
