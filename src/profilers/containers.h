// A container or another machine has files and GPUs of its own, so its profiler cannot be probed from here.
#pragma once

#include <cstddef>

#include "base/strings.h"

namespace metric_bisect {

// The programs that start a command in such a place.
const Strings& container_programs();
bool enters_a_container(const Strings& command);
// Unless it is told otherwise, Apptainer gives the container the temporary and working folders, and the
// variables.
bool shares_files_and_variables(const Strings& command);
// The command with `ours` in front of what runs inside. That starts at `latest`, if not before.
Strings run_inside(Strings command, std::size_t latest, const Strings& ours);
// Throws a UserError that gives the command to run instead. `invocation` is the whole command line.
[[noreturn]] void refuse_container(const Strings& command, std::size_t latest, const Strings& invocation);

}  // namespace metric_bisect
