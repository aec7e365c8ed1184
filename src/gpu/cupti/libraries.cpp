#include "gpu/cupti/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace metric_bisect::gpu {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNvperfHost = "libnvperf_host.so";

std::string loader_error() {
  const char* text = dlerror();
  return text == nullptr ? "no reason given" : text;
}

bool only_traces = false;

void* open_cupti() {
  const char* chosen = std::getenv(kCuptiVariable);
  if (chosen == nullptr) throw CallFailed("cannot load libcupti: metric-bisect did not choose one");
  const fs::path path = chosen;
  // A program such as PyTorch brings its own copy, and two copies in one process fight over the driver.
  // One from before CUDA 12.6 can only trace. It does not fight, since the collector keeps it from starting.
  void* loaded = dlopen(path.filename().c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (loaded != nullptr && (only_traces || dlsym(loaded, "cuptiRangeProfilerEnable") != nullptr))
    return loaded;
  // libcupti asks for these by bare name and would take any version's copy, so the matching ones go first.
  for (const char* companion : {kNvperfHost, "libnvperf_target.so"}) {
    dlopen((path.parent_path() / companion).c_str(), RTLD_NOW);
  }
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) throw CallFailed("cannot load libcupti: " + loader_error());
  return library;
}

void* open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) throw CallFailed("no NVIDIA driver: " + loader_error());
  return library;
}

void* cupti_library() {
  static void* const library = open_cupti();
  return library;
}

std::string path_of(void* library) {
  link_map* map = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return {};
  std::error_code ignored;
  return fs::weakly_canonical(map->l_name, ignored);
}

std::string toolkit_version(std::uint32_t api) {
  if (api >= 130000) return std::to_string(api / 10000) + '.' + std::to_string(api / 100 % 100);
  if (api >= 27) return "12.9";
  if (api == 26) return "12.8";
  return api >= 24 ? "12.6" : "API " + std::to_string(api);
}

[[noreturn]] void fail(const char* function, const char* name, int code) {
  throw CallFailed(std::string(function) + " failed: " + (name == nullptr ? "error" : name) + " (" +
                   std::to_string(code) + ')');
}

}  // namespace

void accept_cupti_that_only_traces() { only_traces = true; }

void* cupti_symbol(const char* name) {
  void* symbol = dlsym(cupti_library(), name);
  if (symbol != nullptr) return symbol;
  throw CallFailed("this CUPTI is too old: " + cupti_path() + " has no " + name);
}

void* nvperf_symbol(const char* name) {
  // Some builds of CUPTI hold these functions, and others load them when a chip is first opened.
  void* symbol = dlsym(cupti_library(), name);
  if (void* host = dlopen(kNvperfHost, RTLD_NOW | RTLD_NOLOAD); symbol == nullptr && host != nullptr)
    symbol = dlsym(host, name);
  if (symbol == nullptr) throw CallFailed(std::string("this CUPTI is too old: it has no ") + name);
  return symbol;
}

void* cuda_symbol(const char* name) {
  static void* const library = open_driver();
  return dlsym(library, name);
}

void check(CUptiResult result, const char* function) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = nullptr;
  CUPTI_TRY(cuptiGetResultString, result, &name);
  fail(function, name, result);
}

void check(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return;
  if (result == kDriverLacksCall)
    throw CallFailed(std::string("this driver is too old: it has no ") + function);
  // A stub gives this result for every call, and so cannot name it.
  if (result == CUDA_ERROR_STUB_LIBRARY)
    throw CallFailed(std::string(function) + " failed: CUDA_ERROR_STUB_LIBRARY (34), from " +
                     path_of(open_driver()));
  const char* name = nullptr;
  CUDA_TRY(cuGetErrorName, result, &name);
  fail(function, name, result);
}

void check(NVPA_Status result, const char* function) {
  if (result != NVPA_STATUS_SUCCESS) fail(function, "NVPA_STATUS", result);
}

std::uint32_t cupti_api_version() {
  std::uint32_t version = 0;
  CUPTI_CALL(cuptiGetVersion, &version);
  return version;
}

std::string cupti_path() { return path_of(cupti_library()); }

void describe_libraries(WorkerReply& reply) {
  reply.cupti_version = toolkit_version(cupti_api_version());
  reply.cupti_path = path_of(cupti_library());
  reply.nvperf_path = path_of(dlopen(kNvperfHost, RTLD_NOW | RTLD_NOLOAD));
}

}  // namespace metric_bisect::gpu
