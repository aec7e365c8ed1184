// The library that CUDA loads into the user's program. Its state is never destroyed, because the program
// may launch kernels while it exits.
#pragma once

#include <string>

#include "gpu/protocol.h"

namespace metric_bisect::gpu {

// Appends to this process's file in the replies folder, unbuffered, so that a crash loses nothing.
void send(const ProcessReply& reply);
// Reports the error and ends the process: the probe has failed, and running on would only cost time.
[[noreturn]] void abandon(const std::string& error);
std::string replies_folder();
// When this process began to use CUDA, and its id. Sorting these puts processes in the order they began.
const std::string& process_label();
std::string demangle(const char* symbol);

// Follows the program's driver calls from now on.
void watch_program(const WorkerRequest& request);
// Makes the last rows go out at exit. Exit handlers run last first, so this is called again once CUPTI has
// registered its own.
void finish_before_exit();

// Each kernel's calls and time, from CUPTI's activity records. It touches no counter.
void trace_kernels();
void flush_trace();

}  // namespace metric_bisect::gpu
