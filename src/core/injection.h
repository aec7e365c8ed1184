// The library that CUDA loads into the user's program. Its state is never destroyed, because the program
// may launch kernels while it exits.
#pragma once

#include <string>

#include "model/worker_messages.h"

namespace metric_bisect::core {

// Appends to this process's file in the replies folder, unbuffered, so that a crash loses nothing.
void send(const WorkerReply& reply);
// Reports the error and ends the process: the probe has failed, and running on would only cost time.
[[noreturn]] void abandon(const std::string& error);
std::string replies_folder();
std::string demangle(const char* symbol);

void profile_launches(const WorkerRequest& request);
void trace_kernels();

}  // namespace metric_bisect::core
