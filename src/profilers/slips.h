// A *slip* is a mistake in typing a command that makes the profiler read it otherwise than it was meant: a
// wrong word becomes the program, or a name stands for nothing to measure.
#pragma once

#include <functional>

#include "profilers/edit.h"

namespace metric_bisect {

// Puts the command's slips right, from left to right, and returns an edit for each. `is_refused` asks the
// profiler about a command's options, since its help may leave out a value that works.
Edits mend_slips(const Grammar& grammar, TypedCommand& command,
                 const std::function<bool(const TypedCommand&)>& is_refused);

// `typed` has the words at fault.
Edit edit_for_slip(const std::string& typed, const Message& change, const Message& cause);

}  // namespace metric_bisect
