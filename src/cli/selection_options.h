// The options that choose among a program's launches.
#pragma once

#include "cli/options.h"
#include "probing/job.h"

namespace metric_bisect {

void add_selection_options(Options& options);
// Lays the options over the selection that the job's target has already.
void take_selection(const Options& options, Job& job);
// Makes our own standard input the program's, if it is a file or a pipe with something in it.
bool take_standard_input(Job& job);

}  // namespace metric_bisect
