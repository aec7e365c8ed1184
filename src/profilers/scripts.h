// A profiler's command inside a script, or inside the text of `bash -c`.
#pragma once

#include "base/strings.h"

namespace metric_bisect {

// The names of the profilers' programs.
Strings profiler_program_names();

// Whether the command's shell text, or a script that it names, calls a profiler by its bare name. It only
// reads them, so a run may still show otherwise. Throws a UserError where a stand-in on PATH could not take
// the profiler's place.
bool calls_a_profiler(const Strings& command);

// Says which words of the one command have to change to give the other.
Strings words_to_change(const Strings& typed, const Strings& mended);

}  // namespace metric_bisect
