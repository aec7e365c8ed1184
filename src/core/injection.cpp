#include "core/injection.h"

#include <unistd.h>

#include <boost/core/demangle.hpp>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "core/libraries.h"

namespace metric_bisect::core {

std::string replies_folder() {
  const char* folder = std::getenv(kRepliesVariable);
  return folder == nullptr ? "" : folder;
}

void send(const WorkerReply& reply) {
  // The name starts with the time, so that sorting the files puts processes in the order they began.
  static const auto* const path = new std::string(
      replies_folder() + '/' + std::to_string(std::chrono::system_clock::now().time_since_epoch().count()) +
      '-' + std::to_string(::getpid()) + ".replies");
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  std::ofstream file(*path, std::ios::app);
  if (!(file << encode(reply) << std::flush)) ::_exit(1);
}

void abandon(const std::string& error) {
  send({.error = error});
  ::_exit(1);
}

std::string demangle(const char* symbol) {
  if (symbol == nullptr) return "(unnamed kernel)";
  // An extern "C" kernel named f would otherwise come out as the type float.
  return std::string_view(symbol).starts_with("_Z") ? boost::core::demangle(symbol) : symbol;
}

}  // namespace metric_bisect::core

// NOLINTNEXTLINE(readability-identifier-naming): CUDA looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace metric_bisect;
  static std::once_flag once;
  const char* request_path = std::getenv(kRequestVariable);
  if (request_path == nullptr) return 1;
  try {
    std::call_once(once, [&] {
      std::ifstream file(request_path);
      std::string line;
      std::getline(file, line);
      const auto request = decode_request(line);
      if (!request) throw core::CallFailed("cannot read the request");
      if (request->operation == Operation::trace) return core::trace_kernels();
      core::profile_launches(*request);
    });
  } catch (const std::exception& error) {
    core::abandon(error.what());
  }
  return 1;
}
