// CUDA loads this library into the user's program, through CUDA_INJECTION64_PATH, and calls it here. Its
// state is never destroyed, because the program may launch kernels while it exits.
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <string>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/driver_calls.h"
#include "gpu/inject/replies.h"

namespace metric_bisect::gpu {
namespace {

ProcessReply introduction() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  for (const RankVariables& variables : kRankVariables) {
    const char* rank = std::getenv(variables.rank);
    const char* size = std::getenv(variables.job_size);
    if (rank == nullptr) continue;
    const auto number = [](const char* text) { return text == nullptr ? 0 : std::atoll(text); };
    // A launcher that runs once on each node starts only that node's ranks.
    const char* local_size = variables.local_size == nullptr ? nullptr : std::getenv(variables.local_size);
    const std::int64_t first =
        local_size == nullptr ? 0 : number(rank) - number(std::getenv(variables.local_rank));
    return {.rank = rank,
            .host = host.data(),
            .first_rank = first,
            .ranks = number(local_size == nullptr ? size : local_size)};
  }
  return {};
}

void start(const std::string& request_path) {
  live_counts();
  send(introduction());
  std::ifstream file(request_path);
  std::string line;
  std::getline(file, line);
  const auto request = decode_request(line);
  if (!request) throw CallFailed("the collector cannot read its request " + request_path);
  watch_driver_calls(*request);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): CUDA looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  static std::atomic<bool> has_started{false};
  const char* request_path = std::getenv(kRequestVariable);
  try {
    if (request_path != nullptr && !has_started.exchange(true)) start(request_path);
  } catch (const std::exception& error) {
    report_failure(error.what());
  }
  // Anything else would make the program's cuInit fail.
  return 1;
}

}  // namespace metric_bisect::gpu
