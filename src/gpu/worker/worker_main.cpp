// The worker. With no argument it answers each request on standard input; with a file, the requests in it.
// With --builtin-kernel it is the known-good program for ncu and nvprof, and loads no CUPTI.

#include <fstream>
#include <iostream>

#include "gpu/cupti/counter_files.h"
#include "gpu/cupti/devices.h"
#include "gpu/cupti/host.h"
#include "gpu/cupti/libraries.h"
#include "gpu/cupti/session.h"
#include "gpu/worker/builtin_kernel.h"

namespace metric_bisect::gpu {
namespace {

void list_metrics(const WorkerRequest& request, WorkerReply& reply) {
  const Host host(request);
  reply.catalog = host.base_metrics();
  for (const auto& entry : reply.catalog) {
    auto& suffixes = reply.suffixes.at(static_cast<std::size_t>(entry.kind));
    if (suffixes.empty()) suffixes = host.suffixes(entry);
  }
}

constexpr std::uint32_t kCuptiApiOfBlackwell = 26;

void list_suffixed_metrics(const WorkerRequest& request, WorkerReply& reply) {
  const Host host(request);
  for (const auto& entry : host.base_metrics()) {
    for (const auto& suffix : host.suffixes(entry)) reply.names.push_back(entry.base + suffix);
  }
}

// With a chip, it also shows that the library can open one.
void try_libraries(const WorkerRequest& request, WorkerReply& reply) {
  describe_libraries(reply);
  if (!request.chip.empty()) (void)Host(request);
  try {
    CUDA_CALL(cuDriverGetVersion, &reply.driver_cuda_version);
    // Starting the driver is slow, and only a library from before Blackwell can be too old for a GPU.
    if (cupti_api_version() >= kCuptiApiOfBlackwell) return;
    int major = 0;
    CUDA_CALL(cuInit, 0);
    CUDA_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    reply.is_older_than_gpu = major >= 10;
  } catch (const CallFailed&) {
    // Whatever needs the driver will say what is wrong with it.
  }
}

void describe_metrics(const WorkerRequest& request, WorkerReply& reply) {
  const Host host(request);
  for (const auto& name : request.metrics) {
    const auto described = host.describe(name.c_str());
    reply.names.push_back(described ? name : "");
    reply.units.push_back(described ? described->first : "");
    reply.descriptions.push_back(described ? described->second : "");
  }
}

void collect(const WorkerRequest& request, WorkerReply& reply) {
  Host host(request);
  reply.passes = host.configure();
  reply.units = host.units();
  const PrimaryContext context;
  initialize_profiler();
  // A scheduler may send each probe to another node.
  if (const std::string chip = chip_of(0); chip != request.chip)
    throw CallFailed("this probe ran on another kind of GPU: a " + chip + ", where the first was a " +
                     request.chip);
  BuiltinKernel kernel;
  const auto session = request.sampling ? open_sampling_session(request, 0)
                                        : open_range_session(host, context.get(), Ranges::replayed_kernel, 1);
  session->start(0);
  session->before_launch();
  LaunchRecord launch = kernel.launch();
  session->after_launch();
  if (session->stop() > 0) launch.values = session->values(0);
  if (request.sampling) launch.flags.add(RowFlag::sampled);
  reply.launches.push_back(std::move(launch));
}

void answer(const WorkerRequest& request, WorkerReply& reply) {
  switch (request.operation) {
    case Operation::list_chips:
      describe_libraries(reply);
      reply.names = Host::supported_chips();
      return;
    case Operation::list_metrics:
      list_metrics(request, reply);
      return describe_libraries(reply);
    case Operation::list_suffixed_metrics:
      return list_suffixed_metrics(request, reply);
    case Operation::survey_devices:
      return survey_devices(request, reply);
    case Operation::describe_libraries:
      return try_libraries(request, reply);
    case Operation::check_image:
      return check_image(request);
    case Operation::configure:
      reply.passes = Host(request).configure();
      return;
    case Operation::collect:
      return collect(request, reply);
    case Operation::describe:
      return describe_metrics(request, reply);
    case Operation::combine:
      reply.launches = combine_passes(request);
      return;
    case Operation::trace:
      throw CallFailed("only the injected library can trace");
  }
}

int serve(std::istream& requests) {
  for (std::string line; std::getline(requests, line);) {
    const auto request = decode_request(line);
    if (!request) return 2;
    WorkerReply reply;
    try {
      answer(*request, reply);
    } catch (const CallFailed& error) {
      reply.error = error.what();
    }
    std::cout << encode(reply) << std::flush;
  }
  return 0;
}

int run(std::string_view argument) {
  if (argument.empty()) return serve(std::cin);
  if (argument == "--builtin-kernel") {
    const PrimaryContext context;
    BuiltinKernel().launch();
    return 0;
  }
  std::ifstream file{std::string(argument)};
  if (!file) throw CallFailed("cannot read the request " + std::string(argument));
  return serve(file);
}

}  // namespace
}  // namespace metric_bisect::gpu

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  try {
    return metric_bisect::gpu::run(argc > 1 ? argv[1] : "");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
