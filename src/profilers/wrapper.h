// A wrapper is what stands in front of the profiler in a command: `env A=1`, `mpirun -n 2`, a site's script.
#pragma once

#include "command_line/typed_command.h"
#include "model/target.h"
#include "process/child.h"
#include "profilers/backend.h"

namespace metric_bisect {

// Null if the word is no profiler's program.
const Backend* backend_run_by(const std::string& word);

// Throws a UserError if any word of it is sudo. `where` is the option that gave it.
void refuse_sudo(const std::string& shell_text, std::string_view where);

// Sets the target's program from what follows "--", and its profiler and wrapper too if that is a profiler's
// command. `invocation` is the whole command line, for the advice that refuses sudo.
void take_program(Strings words, const Strings& invocation, Target& target);

// The wrapper and then the program, with no profiler between them. `env` sets what the profiler would have.
Strings unprofiled_command(const Target& target);

// Up to Python, or to a script that names Python in its first line. The whole command if it has neither.
Strings words_before_python(const Strings& command);
// In its first line. Empty if it is no such script.
std::string python_named_by(const std::string& script);
// The path of the first word that is a program, and neither a launcher nor the like of `env`. Empty if there
// is none.
std::string first_program_in(const Strings& command);

// Whether the wrapper is known to start the command as several ranks, or through a scheduler.
bool is_launcher(const Strings& wrapper);
// Whether the wrapper is such a launcher, or a script that may call one.
bool may_start_ranks(const Strings& wrapper);

// The target's probes may wait in a queue, and run on other machines.
bool runs_elsewhere(const Target& target);
// Open MPI sends a rank on another node only the variables that it is told to.
void pass_to_every_rank(const Strings& names, Command& command);

// Whether one profiler sees all the processes, and so counts their launches together. Behind a launcher, each
// rank has its own.
inline bool has_one_profiler(const TypedCommand& command) { return !is_launcher(command.wrapper); }

}  // namespace metric_bisect
