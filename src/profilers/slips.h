// A *slip* is a mistake in typing a command that makes the profiler read it otherwise than it was meant: a
// wrong word becomes the program, or a name stands for nothing to measure.
#pragma once

#include <string>
#include <vector>

#include "profilers/edit.h"

namespace metric_bisect {

struct Slip {
  std::string typed;  // the words at fault
  Message change;
  Message cause;
};

// Puts the command's slips right, from left to right, and returns them.
std::vector<Slip> mend_slips(const Grammar& grammar, TypedCommand& command);

}  // namespace metric_bisect
