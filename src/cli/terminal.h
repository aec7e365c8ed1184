// Standard error: messages, and progress where it is a terminal.
#pragma once

#include <string_view>

#include "probing/job.h"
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

}  // namespace metric_bisect
