// Runs a program in this process's place, and listens to it. Whoever started this process cannot tell the
// difference: the program has its input, output and signals.
#pragma once

#include <ios>
#include <string>

#include "base/strings.h"
#include "process/child.h"

namespace metric_bisect {

struct Relayed {
  Ending ending;
  std::string output;            // the start and the end of what it printed
  bool was_signalled = false;    // by another process, through this one
  bool lost_its_reader = false;  // as `| head` makes it
  bool input_is_whole = true;
};

// What it read from a pipe or could read from a file is copied to `input_copy`. With a timeout of 0 it has no
// limit.
Relayed relay(const std::string& program, const Strings& words, const std::string& input_copy,
              double timeout);

// Exits with that status, or dies of that signal.
[[noreturn]] void end_like(Ending ending);
// Replaces this process. It exits as a shell does if the program cannot be run.
[[noreturn]] void become(const std::string& program, Strings words);

// The start and the end of what the file holds after that offset.
std::string excerpt_of(const std::string& path, std::streamoff offset = 0);

}  // namespace metric_bisect
