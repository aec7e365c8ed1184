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

void* open_cupti() {
  const char* chosen = std::getenv(kCuptiVariable);
  if (chosen == nullptr) throw CallFailed("cannot load libcupti: metric-bisect did not choose one");
  const fs::path path = chosen;
  // A program such as PyTorch brings its own copy, and two copies in one process fight over the driver.
  if (void* loaded = dlopen(path.filename().c_str(), RTLD_NOW | RTLD_NOLOAD)) return loaded;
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

void* cupti_symbol(const char* name) {
  void* symbol = dlsym(cupti_library(), name);
  if (symbol != nullptr) return symbol;
  const char* chosen = std::getenv(kCuptiVariable);
  std::error_code ignored;
  const std::string loaded = path_of(cupti_library());
  const bool is_ours = chosen != nullptr && fs::equivalent(loaded, chosen, ignored);
  throw CallFailed(std::string(is_ours ? "this CUPTI" : "the program's own CUPTI") +
                   " is too old: " + loaded + " has no " + name);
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

std::vector<std::string> loaded_cuptis() {
  std::vector<std::string> paths{path_of(cupti_library())};
  const auto add = [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
    auto& known = *static_cast<std::vector<std::string>*>(found);
    std::error_code ignored;
    if (fs::path(library->dlpi_name).filename().string().starts_with("libcupti.so") &&
        !fs::equivalent(library->dlpi_name, known.front(), ignored))
      known.emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  const auto is_our_version = [](const std::string& path) {
    std::uint32_t version = 0;
    const auto get_version = reinterpret_cast<decltype(&cuptiGetVersion)>(
        dlsym(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD), "cuptiGetVersion"));
    return get_version != nullptr && get_version(&version) == CUPTI_SUCCESS && version == cupti_api_version();
  };
  paths.erase(std::remove_if(paths.begin() + 1, paths.end(), is_our_version), paths.end());
  return paths;
}

void describe_libraries(WorkerReply& reply) {
  reply.cupti_version = toolkit_version(cupti_api_version());
  reply.cupti_path = path_of(cupti_library());
  reply.nvperf_path = path_of(dlopen(kNvperfHost, RTLD_NOW | RTLD_NOLOAD));
}

}  // namespace metric_bisect::gpu
