// CUPTI and the CUDA driver are opened at run time, so that one build serves any CUPTI and starts on a
// machine with no driver. Every call goes through a macro here, which names it if it fails.
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <nvperf_host.h>

#include <cstddef>
#include <stdexcept>
#include <string>

#include "gpu/protocol.h"

namespace metric_bisect::gpu {

class CallFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

constexpr CUresult kDriverLacksCall = static_cast<CUresult>(36);  // which only the headers of CUDA 13 name

// Before any call of CUPTI's.
void accept_cupti_that_only_traces();
void* cupti_symbol(const char* name);
// Where there is no driver it throws. It gives null for a call that this driver lacks.
void* cuda_symbol(const char* name);
void* nvperf_symbol(const char* name);
void check(CUptiResult result, const char* function);
void check(CUresult result, const char* function);
void check(NVPA_Status result, const char* function);

// The driver's call, or where it lacks that call, one of the same type that returns kDriverLacksCall.
template <typename... Arguments>
auto or_lacking(CUresult (*call)(Arguments...)) {
  return call != nullptr ? call : +[](Arguments... /*unused*/) { return kDriverLacksCall; };
}

// As CUPTI_API_VERSION, for the library that was loaded.
std::uint32_t cupti_api_version();
// Fills in the version and paths of the libraries that were loaded.
void describe_libraries(WorkerReply& reply);
std::string cupti_path();

}  // namespace metric_bisect::gpu

// Two steps, so that a name which cuda.h maps to a versioned symbol is expanded first.
#define SYMBOL_NAME_OF(function) #function
#define SYMBOL_NAME(function) SYMBOL_NAME_OF(function)
// Each place looks its symbol up once, since some are reached for every launch.
#define LOADED(find, function)                                                            \
  reinterpret_cast<decltype(&(function))>([] {                                            \
    static void* const loaded_symbol = ::metric_bisect::gpu::find(SYMBOL_NAME(function)); \
    return loaded_symbol;                                                                 \
  }())

#define CUPTI_TRY(function, ...) LOADED(cupti_symbol, function)(__VA_ARGS__)
#define CUDA_TRY(function, ...) ::metric_bisect::gpu::or_lacking(LOADED(cuda_symbol, function))(__VA_ARGS__)
#define CUPTI_CALL(function, ...) ::metric_bisect::gpu::check(CUPTI_TRY(function, __VA_ARGS__), #function)
#define NVPERF_TRY(function, ...) LOADED(nvperf_symbol, function)(__VA_ARGS__)
#define NVPERF_CALL(function, ...) ::metric_bisect::gpu::check(NVPERF_TRY(function, __VA_ARGS__), #function)
#define CUDA_CALL(function, ...) ::metric_bisect::gpu::check(CUDA_TRY(function, __VA_ARGS__), #function)

// A zeroed parameter block that declares itself to end at `last`. Naming the field keeps the size the same
// whichever headers this is built with, and so acceptable to an older CUPTI.
#define PARAMETERS(type, last) \
  type { .structSize = offsetof(type, last) + sizeof(decltype(type::last)) }
