// What a process of the program tells the main process. Each appends to a file of its own.
#pragma once

#include <string>

#include "gpu/protocol.h"

namespace metric_bisect::gpu {

// Unbuffered, so that a crash loses nothing. Throws if it cannot write.
void send(const ProcessReply& reply);
void send_trace(const std::vector<TraceRecord>& records);
// Tells the main process, or else the program's stderr, which the main process reads.
void report_failure(const std::string& error) noexcept;

std::string replies_folder();
// When this process began to use CUDA, and its id. Sorting these puts processes in the order they began.
const std::string& process_label();

}  // namespace metric_bisect::gpu
