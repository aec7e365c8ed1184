// What a process of the program tells the main process. Each appends to a file of its own.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "gpu/protocol.h"

namespace metric_bisect::gpu {

// Unbuffered, so that a crash loses nothing. Throws if it cannot write.
void send(const ProcessReply& reply);
void send_trace(const std::vector<TraceRecord>& records);
void send_trace(const std::vector<HostRecord>& records);
void send_file(const std::string& path, std::string_view bytes);
// Tells the main process, or else the program's stderr, which the main process reads.
void report_failure(const std::string& error) noexcept;

// Throws if its file cannot be made. Threads add to a count through add_to.
LiveCounts& live_counts();
inline void add_to(std::uint64_t& count, std::int64_t more) {
  std::atomic_ref(count).fetch_add(static_cast<std::uint64_t>(more), std::memory_order_relaxed);
}

std::string replies_folder();
// When this process began to use CUDA, and its id. Sorting these puts processes in the order they began.
const std::string& process_label();

}  // namespace metric_bisect::gpu
