#include "gpu/inject/replies.h"

#include <fcntl.h>
#include <unistd.h>

#include <boost/core/demangle.hpp>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {

namespace {

// Ranks start in another order in each run, so this is what joins their rows.
std::string rank_of_process() {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* value = std::getenv(name)) return value;
  }
  return {};
}

}  // namespace

std::string replies_folder() {
  const char* folder = std::getenv(kRepliesVariable);
  return folder == nullptr ? "" : folder;
}

const std::string& process_label() {
  static const auto* const label =
      new std::string(std::to_string(std::chrono::system_clock::now().time_since_epoch().count()) + '-' +
                      std::to_string(::getpid()));
  return *label;
}

void send(const ProcessReply& reply) {
  // Not a stream: a forked child would write its buffer a second time.
  static const int file = ::open((replies_folder() + '/' + process_label() + ".replies").c_str(),
                                 O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  static auto* const mutex = new std::mutex;
  const std::string line = encode(reply);
  const std::scoped_lock lock(*mutex);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = ::write(file, rest.data(), rest.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      std::perror(("metric-bisect: cannot write to " + replies_folder()).c_str());
      ::_exit(1);
    }
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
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

}  // namespace metric_bisect::gpu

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
      if (!request) throw gpu::CallFailed("cannot read the request");
      gpu::send({.rank = gpu::rank_of_process()});
      gpu::watch_program(*request);
      if (request->operation == Operation::trace) gpu::trace_kernels();
      gpu::finish_before_exit();
    });
  } catch (const std::exception& error) {
    gpu::abandon(error.what());
  }
  return 1;
}
