// Standard error: messages, and progress where it is a terminal.
#pragma once

#include <string_view>

#include "probing/job.h"
#include "process/child.h"
#include "report/screen.h"

namespace metric_bisect {

// The width and the colour that suit standard output or standard error.
Screen screen_of(int stream);

// A line of its own.
void tell(std::string_view message);
void show_progress(const Progress& progress);
void tell_of_probe(std::size_t id, Step step, const ProbeRecord& probe);
void show_collect_progress(const CollectStatus& status);
void clear_progress();
// Passes on what the user's program has printed, as it is.
void show_program_output(int stream, std::string_view bytes);

}  // namespace metric_bisect
